# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.media.codecs import (decode_and_crop_jpeg as decode_and_crop_jpeg,
    decode_bmp as decode_bmp, decode_gif as decode_gif, decode_image as decode_image,
    decode_jpeg as decode_jpeg, decode_png as decode_png, encode_jpeg as encode_jpeg,
    extract_jpeg_shape as extract_jpeg_shape, is_jpeg as is_jpeg)
from engine.builders.saving import (deserialize_many_sparse as deserialize_many_sparse,
    parse_tensor as parse_tensor, serialize_many_sparse as serialize_many_sparse,
    serialize_sparse as serialize_sparse, serialize_tensor as serialize_tensor)
from engine.builders.strings import (decode_base64 as decode_base64, decode_csv as decode_csv,
    decode_raw as decode_raw, encode_base64 as encode_base64)
from engine.library.example_parsing import (FixedLenFeature as FixedLenFeature,
    FixedLenSequenceFeature as FixedLenSequenceFeature, SparseFeature as SparseFeature,
    VarLenFeature as VarLenFeature, decode_json_example as decode_json_example,
    parse_example as parse_example, parse_sequence_example as parse_sequence_example,
    parse_single_example as parse_single_example,
    parse_single_sequence_example as parse_single_sequence_example)
from engine.library.pipelines.producers import (match_filenames_once as match_filenames_once)
from engine.library.pipelines.queues import (FIFOQueue as FIFOQueue,
    PaddingFIFOQueue as PaddingFIFOQueue, PriorityQueue as PriorityQueue, QueueBase as QueueBase,
    RandomShuffleQueue as RandomShuffleQueue)
from engine.library.pipelines.readers import (TFRecordCompressionType as TFRecordCompressionType,
    TFRecordOptions as TFRecordOptions, TFRecordWriter as TFRecordWriter,
    matching_files as matching_files, read_file as read_file,
    tf_record_iterator as tf_record_iterator, write_file as write_file)
from engine.library.saving.meta_graph import (write_graph as write_graph)
from engine.namespaces.stubs.io import (gfile as gfile)
__all__ = ["FIFOQueue", "FixedLenFeature", "FixedLenSequenceFeature", "PaddingFIFOQueue",
    "PriorityQueue", "QueueBase", "RandomShuffleQueue", "SparseFeature", "TFRecordCompressionType",
    "TFRecordOptions", "TFRecordWriter", "VarLenFeature", "decode_and_crop_jpeg", "decode_base64",
    "decode_bmp", "decode_csv", "decode_gif", "decode_image", "decode_jpeg", "decode_json_example",
    "decode_png", "decode_raw", "deserialize_many_sparse", "encode_base64", "encode_jpeg",
    "extract_jpeg_shape", "gfile", "is_jpeg", "match_filenames_once", "matching_files",
    "parse_example", "parse_sequence_example", "parse_single_example",
    "parse_single_sequence_example", "parse_tensor", "read_file", "serialize_many_sparse",
    "serialize_sparse", "serialize_tensor", "tf_record_iterator", "write_file", "write_graph"]
