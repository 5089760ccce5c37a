"""The steps of opening a model: locate its files, import a graph, restore it, initialize it."""

from __future__ import annotations

import glob
import os
import shutil
import weakref
from collections.abc import Iterable, Sequence

from engine.core import registry
from engine.core.graph import Graph
from engine.formats import limits
from engine.formats.checkpoints import files
from engine.formats.checkpoints.reader import Checkpoint
from engine.formats.disk import PathLike
from engine.formats.errors import TOO_LARGE, ModelError
from engine.formats.graphs import graph_file, import_graph, opaque
from engine.formats.graphs.graph_file import StoredGraph
from engine.formats.graphs.import_functions import used_functions
from engine.formats.graphs.opaque import listing
from engine.formats.protobuf.protos import Message
from engine.formats.sniff import FileKind
from engine.library.loading import object_graph, weights
from engine.library.loading.locate import Sources, has_checkpoint_files, latest_in, locate
from engine.library.loading.model import Model, Report, Signature
from engine.library.loading.traces import signatures_from_traces
from engine.library.saving import saved_model_constants, saved_model_loader
from engine.library.saving.meta_graph import import_collections
from engine.library.saving.signatures import tensor_names
from engine.runtime.session import Session


def open_model(
    path: PathLike,
    *,
    prefix: str | None = "",
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    checkpoint: PathLike | None = None,
) -> Model:
    """Open a file, folder, archive or checkpoint prefix, in a new graph. Raises ModelError.

    prefix: a scope for the names of all nodes.
    tags: which of a SavedModel's graphs; a list, or one string with commas.
    signature: which of its signatures.
    checkpoint: where to take the weights from, in place of those beside the graph.
    """
    opening = _Opening(os.path.expanduser(path), f"{prefix.rstrip('/')}/" if prefix else "")
    report = opening.report
    try:
        model = opening.run(tags, signature, checkpoint)
    except BaseException as error:
        _remove(report.unpacked)
        if isinstance(error, MemoryError):
            cause, advice = (
                "there is not enough memory for it",
                "Free some, or use a larger machine.",
            )
            raise ModelError(opening.path, cause, advice) from None
        if isinstance(error, ModelError):
            raise ModelError(*map(report.shown, error.args)) from None
        raise
    if report.unpacked:
        weakref.finalize(model.graph, _remove, report.unpacked)
    return model


def _remove(folders: Iterable[str]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


class _Opening:
    def __init__(self, path: str, prefix: str) -> None:
        self.path = path
        self.prefix = prefix
        self.report = Report()
        self.session = Session(graph=Graph())

    def run(
        self, tags: str | Iterable[str] | None, signature: str | None, chosen: PathLike | None
    ) -> Model:
        report = self.report
        sources = locate(os.path.normpath(self.path), report)
        given = None if chosen is None else self._given_checkpoint(chosen, sources)
        checkpoint: Checkpoint | None
        if sources.graph is None:
            assert sources.checkpoint is not None
            self._choose_graph([], tags)
            meta, signatures = None, {}
            checkpoint = self._checkpoint_alone(given or sources.checkpoint)
        else:
            report.files.append(sources.graph)
            stored = self._choose_graph(graph_file.read_graphs(sources.graph, sources.kind), tags)
            assert stored is not None
            meta = stored.meta
            self._import(stored, sources.graph)
            object_graph.adopt_variables(self.session.graph, meta, self.prefix)
            signatures = self._signatures(meta) or signatures_from_traces(
                self.session.graph, meta, self.prefix, report
            )
            checkpoint = self._restore(meta, sources, given)
            self._initialize(meta, os.path.dirname(sources.graph))
        signature = self._choose_signature(list(signatures), signature)
        if checkpoint is not None:
            report.files += checkpoint.files
        return Model(
            path=self.path,
            format=_format(sources.kind, checkpoint),
            graph=self.session.graph,
            session=self.session,
            files=tuple(map(report.shown, report.files)),
            real_paths=_real_paths(sources, report),
            signatures=signatures,
            signature=signature,
            tags=() if meta is None else tuple(meta.meta_info_def.tags),
            checkpoint=checkpoint,
            notes=tuple(map(report.shown, report.notes)),
            warnings=tuple(map(report.shown, report.warnings)),
        )

    def _given_checkpoint(self, chosen: PathLike, sources: Sources) -> str:
        """It may be named by any of its files or by its folder, from here or from the model."""
        path = os.path.expanduser(chosen)
        folder = os.path.dirname(sources.graph or sources.checkpoint or "")
        for place in (path, os.path.join(folder, path)):
            if os.path.basename(place) == files.STATE_FILE and os.path.isfile(place):
                place = os.path.dirname(place) or "."
            if os.path.isdir(place):
                place = latest_in(place, Report()) or saved_model_loader.variables_prefix(place)
            prefix = files.prefix_of(place.removesuffix(".meta"))
            if has_checkpoint_files(prefix):
                return prefix
        there = listing(files.checkpoints_in(folder))
        advice = f"Beside the model there is: {there}." if there else "Check the path."
        raise ModelError(path, "there is no such checkpoint", advice)

    def _choose_graph(
        self, graphs: Sequence[StoredGraph], tags: str | Iterable[str] | None
    ) -> StoredGraph | None:
        offered = [",".join(graph.meta.meta_info_def.tags) for graph in graphs]
        if tags:
            wanted = [tag.strip() for tag in (tags.split(",") if isinstance(tags, str) else tags)]
            chosen = saved_model_loader.with_tags(graphs, wanted)
            if chosen is None:
                advice = (
                    f"Choose from: {'; '.join(offered)}." if any(offered) else "Leave out --tags."
                )
                raise ModelError(
                    self.path, f"no graph in it has the tags {','.join(wanted)}", advice
                )
        else:
            # A TensorFlow Hub module has no tags on its graph for inference.
            usual = (
                saved_model_loader.with_tags(graphs, each)
                for each in ([saved_model_constants.SERVING], [])
            )
            chosen = next(filter(None, (*usual, *graphs)), None)
        if len(graphs) > 1 and chosen is not None:
            own = ",".join(chosen.meta.meta_info_def.tags)
            others = "; ".join(tags for tags in offered if tags != own)
            which = f"tagged {own!r}" if own else "with no tags"
            self.report.notes.append(f"This is the graph {which}. --tags chooses: {others}.")
        return chosen

    def _choose_signature(self, offered: list[str], wanted: str | None) -> str | None:
        if wanted and wanted not in offered:
            advice = f"Choose from: {', '.join(offered)}." if offered else "Leave out --signature."
            raise ModelError(self.path, f"it has no signature {wanted!r}", advice)
        # The second is Hub's.
        usual = (saved_model_constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY, "default")
        chosen = wanted or next((name for name in (*usual, *offered) if name in offered), None)
        if len(offered) > 1:
            others = listing([name for name in offered if name != chosen], 8)
            self.report.notes.append(f"The signature is {chosen}. --signature chooses: {others}.")
        return chosen

    def _import(self, stored: StoredGraph, path: str) -> None:
        graph, meta = self.session.graph, stored.meta
        if not meta.graph_def.node:
            raise ModelError(path, "its graph has no nodes", "Export it after it has been built.")
        try:
            import_graph.import_graph(
                graph,
                meta.graph_def,
                prefix=self.prefix,
                op_list=meta.meta_info_def.stripped_op_list,
                contents=stored.contents,
                cut_cycles=True,
            )
        except limits.LimitError as error:
            raise ModelError(path, str(error), TOO_LARGE) from None
        except ValueError as error:
            advice = "TensorFlow refuses such a graph too: mend it, or export it again."
            raise ModelError(path, str(error), advice) from None
        with graph.as_default():
            self.report.warnings += import_collections(meta, self.prefix)
        self.report.warnings += opaque.complaints(graph.operations)
        inner = {node.op for f in used_functions(meta.graph_def).values() for node in f.node_def}
        if unknown := sorted(op for op in inner - set(graph.functions) if not registry.lookup(op)):
            self.report.warnings.append(
                f"Its functions use ops that are not supported: {listing(unknown, 12)}."
            )
        if version := meta.meta_info_def.tensorflow_version:
            self.report.notes.insert(0, f"Saved by TensorFlow {version}.")

    def _signatures(self, meta: Message) -> dict[str, Signature]:
        return {
            name: Signature(
                self._named(proto.inputs), self._named(proto.outputs), proto.method_name
            )
            for name, proto in sorted(meta.signature_def.items())
            if not name.startswith("__saved_model_")
        }

    def _named(self, infos: Message) -> dict[str, str]:
        """Each key's tensor. A composite's parts are keyed `key.part`."""
        named = {}
        for key in sorted(infos):
            for part, name in tensor_names(infos[key]).items():
                try:
                    tensor = self.session.graph.as_graph_element(self.prefix + name)
                except (KeyError, ValueError):
                    self.report.warnings.append(f"A signature names {name!r}, which is no node.")
                else:
                    named[f"{key}.{part}" if part else key] = tensor.name
        return named

    def _checkpoint_alone(self, prefix: str) -> Checkpoint:
        checkpoint = weights.open_whole(prefix)
        try:
            weights.check_files(checkpoint)
        except ModelError as refusal:
            self.report.warnings.append(_no_values(refusal))
        weights.as_variables(checkpoint, self.session, self.prefix, self.report)
        return checkpoint

    def _restore(self, meta: Message, sources: Sources, given: str | None) -> Checkpoint | None:
        assert sources.graph is not None
        restoration = weights.Restoration(self.session, meta, self.prefix, self.report)
        if not restoration.variables and not restoration.runs_graph:
            if given is not None:
                self.report.warnings.append(f"The graph has no variables, so {given} is not used.")
            return None
        prefix = given or sources.checkpoint or self._beside(sources, restoration)
        if prefix is None:
            self.report.warnings += self._no_checkpoint(sources, len(restoration.variables))
            return None
        try:
            checkpoint = weights.open_whole(prefix)
            weights.check_files(checkpoint)
        except ModelError as refusal:
            if given is not None:
                raise
            self.report.warnings.append(_no_values(refusal))
            return None
        restoration.restore(checkpoint)
        return checkpoint

    def _beside(self, sources: Sources, restoration: weights.Restoration) -> str | None:
        assert sources.graph is not None
        folder = os.path.dirname(sources.graph)
        if sources.kind.binary is FileKind.SAVED_MODEL:
            own = saved_model_loader.variables_prefix(folder)
            return own if has_checkpoint_files(own) else None
        own = sources.graph.removesuffix(".meta")
        if own != sources.graph and has_checkpoint_files(own):
            return own
        search = Report()
        latest = latest_in(folder, search)
        found = latest and restoration.best_fit([latest, *files.checkpoints_in(folder)])
        if found == latest:
            self.report.notes += search.notes
        return found

    def _no_checkpoint(self, sources: Sources, count: int) -> list[str]:
        if not count:
            return []
        where = "no checkpoint that fits lies beside the graph"
        if sources.kind.binary is FileKind.SAVED_MODEL:
            where = "the SavedModel's variables folder is missing"
        init = self.session.graph.by_name.get(f"{self.prefix}init")
        fresh = f", or run {init.name} for new values" if init else ""
        which = (
            "Its one variable has no value"
            if count == 1
            else f"Its {count:,} variables have no values"
        )
        return [f"{which}: {where}. Give a checkpoint with --checkpoint{fresh}."]

    def _initialize(self, meta: Message, folder: str) -> None:
        init_op = saved_model_loader.init_op_name(meta)
        try:
            assets = self._assets(meta, folder)
        except ValueError as error:
            assets, failure = {}, str(error)
        else:
            failure = (
                weights.run_confined(self.session, self.prefix + init_op, assets) if init_op else ""
            )
        if init_op is None:
            weights.fill_tables(self.session, assets, self.report)
        elif failure:
            self.report.warnings.append(f"The init op {init_op} was skipped: {failure}")

    def _assets(self, meta: Message, folder: str) -> dict[str, str]:
        home = os.path.join(os.path.abspath(folder), saved_model_constants.ASSETS_DIRECTORY, "")
        assets = saved_model_loader.asset_feeds(meta, folder, self.prefix)
        for path in assets.values():
            if not os.path.abspath(path).startswith(home):
                raise ValueError(f"the asset {path} lies outside the model's folder.")
        self.report.files += filter(os.path.isfile, assets.values())
        return assets


def _real_paths(sources: Sources, report: Report) -> frozenset[str]:
    paths = [*report.files, *report.unpacked.values()]
    if sources.graph and sources.kind.binary is FileKind.SAVED_MODEL:
        folder = glob.escape(os.path.dirname(sources.graph))
        for pattern in ("*", "variables/**", "assets/**", "assets.extra/**"):
            paths += glob.glob(os.path.join(folder, pattern), recursive=True)
    elif sources.checkpoint:
        paths.append(os.path.join(os.path.dirname(sources.checkpoint), files.STATE_FILE))
    return frozenset(os.path.realpath(path) for path in paths if os.path.isfile(path))


def _no_values(refusal: ModelError) -> str:
    return f"The variables have no values. {refusal}"


def _format(kind: FileKind, checkpoint: Checkpoint | None) -> str:
    if checkpoint is None or kind.binary is FileKind.SAVED_MODEL:
        return kind.value
    saved = f"V{checkpoint.version} checkpoint"
    return saved if kind is FileKind.TABLE else f"{kind.value} with a {saved}"
