"""`saved_model.builder` and `simple_save`."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from engine.builders.basic.values import group
from engine.core import dtypes
from engine.core.graph import Graph, get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor
from engine.formats import disk
from engine.formats.disk import PathLike
from engine.formats.graphs import graph_file
from engine.formats.protobuf import protos
from engine.formats.protobuf.protos import Message
from engine.library.saving import saved_model_constants
from engine.library.saving.saved_model_loader import variables_prefix
from engine.library.saving.saver import Saver
from engine.library.saving.signatures import predict_signature_def
from engine.ops.support.constants import constant_value


class SavedModelBuilder:
    """Writes a SavedModel. Its folder counts as one only when `save` adds the last file."""

    def __init__(self, export_dir: PathLike) -> None:
        self._folder = os.fsdecode(export_dir)
        if os.path.isdir(self._folder) and os.listdir(self._folder):
            raise AssertionError(
                "Export directory already exists, and isn't empty. Please choose a different "
                "export directory, or delete all the contents of the specified directory: "
                f"{self._folder}"
            )
        with disk.os_errors(self._folder):
            os.makedirs(self._folder, exist_ok=True)
        self._model = protos.SavedModel(
            saved_model_schema_version=saved_model_constants.SAVED_MODEL_SCHEMA_VERSION
        )

    def add_meta_graph_and_variables(
        self,
        sess: Any,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Message] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        if self._model.meta_graphs:
            raise AssertionError(
                "Graph state including variables and assets has already been saved. "
                "Please invoke `add_meta_graph()` instead."
            )
        with sess.graph.as_default():
            saver = saver or Saver(sharded=True, allow_empty=True)
            prefix = variables_prefix(self._folder)
            saver.save(sess, prefix, write_meta_graph=False, write_state=False)
            meta = saver.export_meta_graph(
                clear_devices=clear_devices, strip_default_attrs=strip_default_attrs
            )
        self._add(meta, tags, signature_def_map, assets_collection, main_op or legacy_init_op)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Message] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph, which shares the variables that were saved with the first."""
        if not self._model.meta_graphs:
            raise AssertionError(
                "Graph state including variables and assets has not been saved yet. "
                "Please invoke `add_meta_graph_and_variables()` first."
            )
        meta = (saver or Saver(sharded=True, allow_empty=True)).export_meta_graph(
            clear_devices=clear_devices, strip_default_attrs=strip_default_attrs
        )
        self._add(meta, tags, signature_def_map, assets_collection, main_op or legacy_init_op)

    def _add(
        self,
        meta: Message,
        tags: Iterable[str],
        signatures: Mapping[str, Message] | None,
        assets: Iterable[Tensor] | None,
        init_op: Operation | None,
    ) -> None:
        meta.meta_info_def.tags.extend(tags)
        for key, signature in (signatures or {}).items():
            meta.signature_def[key].CopyFrom(protos.adopt(signature, protos.SignatureDef))
        if init_op is not None:
            if not isinstance(init_op, Operation):
                raise TypeError(f"main_op needs to be an Operation: {init_op!r}")
            meta.collection_def[saved_model_constants.MAIN_OP_KEY].node_list.value[:] = [
                init_op.name
            ]
        if assets:
            meta.collection_def[saved_model_constants.ASSETS_KEY].Clear()
        for tensor in assets or ():
            asset = protos.AssetFileDef(filename=self._copy_asset(tensor))
            asset.tensor_info.name = tensor.name
            meta.collection_def[saved_model_constants.ASSETS_KEY].any_list.value.add().Pack(asset)
        self._model.meta_graphs.append(meta)

    def _copy_asset(self, tensor: Tensor) -> str:
        """Return the name of the copy, which has a number if another asset took the plain one."""
        value = constant_value(tensor) if isinstance(tensor, Tensor) else None
        if value is None or tensor.dtype is not dtypes.string or value.size != 1:
            raise TypeError("Asset path tensor must be a constant string scalar.")
        source = os.fsdecode(value.item())
        folder = os.path.join(self._folder, saved_model_constants.ASSETS_DIRECTORY)
        target = plain = os.path.join(folder, os.path.basename(source))
        with disk.os_errors(source):
            os.makedirs(folder, exist_ok=True)
            copies = 0
            while os.path.exists(target) and not filecmp.cmp(source, target, shallow=False):
                copies += 1
                target = f"{plain}_{copies}"
            shutil.copyfile(source, target)
        return os.path.basename(target)

    def save(self, as_text: bool = False) -> bytes:
        name = (
            saved_model_constants.SAVED_MODEL_FILENAME_PBTXT
            if as_text
            else saved_model_constants.SAVED_MODEL_FILENAME_PB
        )
        path = os.path.join(self._folder, name)
        graph_file.write_message(path, self._model, as_text)
        return os.fsencode(path)


def simple_save(
    session: Any,
    export_dir: PathLike,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    """Write a SavedModel with the tag `serve` and one signature."""
    signature = predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(
        session,
        [saved_model_constants.SERVING],
        {saved_model_constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
        session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
        main_op=legacy_init_op,
        clear_devices=True,
    )
    builder.save()


def _initializers(graph: Graph, *variable_collections: str) -> list[Any]:
    variables = [v for key in variable_collections for v in graph.get_collection(key)]
    return [v.initializer for v in variables] + graph.get_collection(GraphKeys.TABLE_INITIALIZERS)


def main_op() -> Operation:
    """An op that initializes every variable and table."""
    keys = (GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES)
    return group(_initializers(get_default_graph(), *keys))
