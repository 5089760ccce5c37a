"""Graphs that TensorFlow 2 builds from its own API are imported, and give its values and shapes."""

import numpy as np
import pytest

import engine
from engine.core import shapes

tf = pytest.importorskip("tensorflow")
v1, raw = tf.compat.v1, tf.raw_ops
RNG = np.random.RandomState(0)
TEXT = ["héllo wörld 你好", "", "a b \U0001f600"]
BROKEN = [b"a\xffb\xe4\xbdc\x01", b"\xf0\x9f", b"\xc0\x80\xed\xa0\x80z"]
SEED = [-3, 2**31 - 1]
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def real(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def nested():
    return tf.ragged.constant([[[1, 2], []], [], [[3], [4, 5, 6], [7]]])


@case
def stateless_random():
    kinds = tf.random.stateless_uniform, tf.random.stateless_normal
    for dtype in (tf.float32, tf.float64):
        yield [
            f([7, 43], SEED, dtype=dtype) for f in (*kinds, tf.random.stateless_truncated_normal)
        ]
    yield tf.random.stateless_uniform([9], SEED, dtype=tf.float16)
    yield [tf.random.stateless_uniform([9], SEED, -5, 99, t) for t in (tf.int32, tf.int64)]
    yield [tf.random.stateless_uniform([5], SEED, None, None, t) for t in (tf.int32, tf.uint64)]
    yield raw.StatelessTruncatedNormal(shape=[0, 2], seed=SEED)
    yield raw.StatelessRandomNormal(shape=[], seed=np.int64([2**40, -1]))
    yield tf.random.stateless_uniform([40000], SEED)
    yield tf.random.stateless_categorical(real(1, 4), 9, SEED)


@case
def generator():
    state = tf.Variable(np.int64([-300, 5, 7]))
    with tf.control_dependencies([state.initializer]):
        first = raw.RngReadAndSkip(resource=state.handle, alg=1, delta=2)
    with tf.control_dependencies([first]):
        return first, state.read_value()


@case
def unicode():
    for policy in ("replace", "ignore"):
        for control in (False, True):
            options = {"errors": policy, "replace_control_characters": control}
            yield tf.strings.unicode_decode_with_offsets(
                [*map(str.encode, TEXT), *BROKEN], "UTF-8", **options
            )
        points = tf.ragged.constant([[65, 0xD800, 0x1F600], [], [-1, 0x110000]])
        yield tf.strings.unicode_encode(points, "UTF-8", policy)
    wide = tf.strings.unicode_transcode(TEXT, "UTF-8", "UTF-16-BE")
    yield wide, tf.strings.unicode_decode_with_offsets(wide, "UTF-16-BE")
    yield tf.strings.unicode_script([*map(ord, "a 1яβ中あア한กאعक\u0301\ue000ა⠁"), -1])
    yield tf.io.decode_raw(TEXT, tf.int16, fixed_length=6)
    yield [tf.fingerprint(x) for x in (TEXT, [TEXT, TEXT], real(2, 3))]


@case
def ragged():
    rows = nested()
    yield [tf.gather(rows, at) for at in (2, [2, 2, 1], [[0, 1], [2, 0]])]
    yield rows.to_tensor(-1), rows.to_tensor(shape=[4, None, 2])
    by_ids = tf.RaggedTensor.from_value_rowids(real(3, 2), [0, 0, 2], 4)
    yield by_ids.to_tensor([7.0, 8.0]), by_ids.to_tensor(shape=[2, 3, 2])
    yield tf.ragged.range([0, 5, 3], [3, 0, 3], [2, -2, 1]), tf.ragged.range(0.0, [1.0, 2.0], 0.3)
    yield tf.map_fn(lambda row: row * 2, rows)
    words = tf.strings.split(TEXT)
    yield tf.strings.reduce_join(words, -1, separator="_")
    yield raw.RaggedFillEmptyRows(
        value_rowids=[0, 2, 2], values=[4, 5, 6], nrows=4, default_value=9
    )


@case
def crosses():
    words = tf.strings.split(["a b", "", "c"])
    numbers = tf.ragged.constant([[1], [2], [-3, 2**40]], tf.int64)
    dense = [tf.constant([["x"], ["y"], ["z"]]), tf.constant(np.int64([[4], [5], [6]]))]
    columns = [words.to_sparse(), numbers.to_sparse(), *dense]
    yield tf.sparse.cross(columns, separator="-"), tf.sparse.cross_hashed(columns, 1000)
    yield tf.sparse.cross_hashed(columns, hash_key=5)
    mixed = [dense[0], numbers, columns[0]]
    yield tf.ragged.cross(mixed), tf.ragged.cross_hashed(mixed, 77)
    for strong in (False, True):
        yield raw.SparseCrossHashed(
            indices=[column.indices for column in columns[:2]],
            values=[column.values for column in columns[:2]],
            shapes=[column.dense_shape for column in columns[:2]],
            dense_inputs=dense[:1] if strong else dense,  # Or else TensorFlow crashes.
            num_buckets=1000,
            strong_hash=strong,
            salt=[3, 4],
        )


@case
def bins():
    values = tf.ragged.constant([[1, 1, 4], [], [0]])
    sparse, none = values.to_sparse(), np.float32([])
    for binary in (False, True):
        common = {"size": 5, "weights": none, "binary_output": binary}
        yield [raw.DenseBincount(input=x, **common) for x in (values.values, values.to_tensor())]
        yield raw.SparseBincount(
            indices=sparse.indices, values=sparse.values, dense_shape=sparse.dense_shape, **common
        )
    yield raw.RaggedBincount(
        splits=values.row_splits, values=values.values, size=3, weights=real(4)
    )
    yield tf.unravel_index([5, 22], [4, 6]), tf.unravel_index(7, [2, 2, 2])


@case
def warping():
    images, transforms = real(2, 5, 7, 2), real(2, 8) * np.float32([2, 2, 9, 2, 2, 9, 0.02, 0.02])
    for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
        for interpolation in ("NEAREST", "BILINEAR"):
            yield raw.ImageProjectiveTransformV3(
                images=images,
                transforms=transforms,
                output_shape=[9, 8],
                fill_value=0.5,
                interpolation=interpolation,
                fill_mode=mode,
            )
    for centered in (False, True):
        offsets = np.float32([[1.0, 2.0], [0.0, 3.0]])
        yield tf.image.extract_glimpse(images, [2, 3], offsets, centered, False, "zero")
        yield tf.image.extract_glimpse(images, [2, 3], offsets / 5, centered, True, "zero")


@case
def segments():
    data, ids = real(4, 2), [0, 0, 2, 2]
    yield raw.SparseSegmentMeanGradV2(
        grad=data[:3], indices=[7, 1, 7, 3], segment_ids=ids, dense_output_dim0=9
    )
    yield raw.InplaceAdd(x=raw.DeepCopy(x=data), i=[1, 1], v=real(2, 2))


@case
def fused_cell_gradients():
    weights = {"w": real(7, 16), "wci": real(4), "wcf": real(4), "wco": real(4), "b": real(16)}
    state = {"cs_prev": real(2, 4), "h_prev": real(2, 4)}
    saved = ("i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad")
    for peeps in (False, True):
        given = {**weights, **state, "use_peephole": peeps}
        yield raw.LSTMBlockCellGrad(x=real(2, 3), **given, **{key: real(2, 4) for key in saved})
        steps = {key: real(3, 2, 4) for key in (*saved, "h")}
        for kernel in (raw.BlockLSTMGrad, raw.BlockLSTMGradV2):
            yield kernel(seq_len_max=3, x=real(3, 2, 3), **given, **steps)


@case
def sequence_examples():
    example = tf.train.SequenceExample()
    example.context.feature["a"].int64_list.value.extend([1, 2])
    for step in ([1.0], [2.0]):
        example.feature_lists.feature_list["s"].feature.add().float_list.value.extend(step)
        example.feature_lists.feature_list["r"].feature.add().int64_list.value.extend([4, 5])
    context = {"a": tf.io.RaggedFeature(tf.int64), "z": tf.io.FixedLenFeature([], tf.int64, 3)}
    lists = {
        "s": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
        "r": tf.io.RaggedFeature(tf.int64),
        "v": tf.io.VarLenFeature(tf.string),
    }
    yield tf.io.parse_sequence_example([example.SerializeToString(), b""], context, lists)
    yield tf.io.parse_single_sequence_example(example.SerializeToString(), context, lists)


@case
def datasets_and_tables_in_a_function():
    @tf.function
    def total():
        numbers = tf.data.Dataset.range(5).cache().shuffle(3).batch(2, num_parallel_calls=2)
        result = np.int64(0)
        for batch in numbers.apply(tf.data.experimental.assert_cardinality(3)):
            result += tf.reduce_sum(batch)
        return result, iter(numbers.take(0)).get_next_as_optional().has_value()

    yield total()
    table = raw.AnonymousHashTable(key_dtype=tf.string, value_dtype=tf.int64)
    pairs = tf.data.Dataset.from_tensor_slices((TEXT, np.int64([4, 5, 6])))
    dataset = tf.data.experimental.to_variant(pairs)
    with tf.control_dependencies(
        [raw.InitializeTableFromDataset(table_handle=table, dataset=dataset)]
    ):
        found = raw.LookupTableFindV2(
            table_handle=table, keys=["", "?"], default_value=np.int64(-1)
        )
    yield found


@case
def staging():
    rows = tf.strings.split(TEXT).to_sparse()
    handles = raw.AddManySparseToTensorsMap(
        sparse_indices=rows.indices,
        sparse_values=rows.values,
        sparse_shape=rows.dense_shape,
        shared_name="rows",
    )
    with tf.control_dependencies([raw.Stage(values=[handles[::-1]], shared_name="area")]):
        [taken] = raw.Unstage(dtypes=[tf.int64], shared_name="area")
    yield raw.TakeManySparseFromTensorsMap(
        sparse_handles=taken, dtype=tf.string, shared_name="rows"
    )
    yield tf.CriticalSection().execute(lambda: tf.constant(2) + 3)


@case
def shapes_of_calls():
    x = v1.placeholder_with_default(real(2, 3), [None, 3])
    return [tf.function(lambda x: tf.concat([x, x], 1))(x)]


@pytest.mark.parametrize("name", CASES)
def test_imported_graph_agrees(name):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        results = tf.nest.flatten(list(CASES[name]()), expand_composites=True)
        expected = session.run(results)
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        node.attr.pop("_output_shapes", None)
    ours = engine.GraphDef.FromString(graph_def.SerializeToString())
    tensors = engine.import_graph_def(ours, return_elements=[each.name for each in results])
    values = engine.Session().run(tensors)
    for tensor, theirs, got, want in zip(tensors, results, values, expected, strict=True):
        assert shapes.compatible(tensor.sizes, np.shape(want)), tensor
        assert tensor.shape.ndims is not None or theirs.shape.rank is None, tensor
        if theirs.dtype.is_floating:
            assert got.dtype == want.dtype
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, err_msg=tensor.name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=tensor.name, strict=True)
