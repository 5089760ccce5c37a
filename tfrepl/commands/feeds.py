"""`feed` and `unfeed`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from engine.core import shapes
from engine.core.dtypes import string
from engine.core.faults import FeedShapeMismatch, fault_of
from engine.core.operation import Tensor, TensorLike
from engine.runtime.arguments import feed_array
from tfrepl.analysis.encodings import Feature, encoding_of
from tfrepl.analysis.guesses import likely_shape
from tfrepl.analysis.nodes import element_name
from tfrepl.analysis.phrases import some
from tfrepl.analysis.values import Array
from tfrepl.commands.arguments import ArgumentKind, read_path, unquote, verbatim
from tfrepl.commands.declare import command, find_command
from tfrepl.datafiles import encoding, fitting, reading
from tfrepl.datafiles.tables import DoubtfulHeaderError
from tfrepl.errors import CommandError, DataError, UsageError
from tfrepl.render.arrays import ValueList
from tfrepl.render.messages import Message
from tfrepl.render.values import number_text, tensor_spec
from tfrepl.workspace.labels import named
from tfrepl.workspace.resolve import as_tensor, lookup, resolve, resolve_one
from tfrepl.workspace.state import Feed, Workspace

_MADE_UP = re.compile(r"(random|zeros|ones)\b(.*)")
_FILE = re.compile(r"""(?P<path>".+"|'.+'|.+?)(\[(?P<key>[^\[\]]*)\])?""")
_PATH = re.compile(r"[\w~./\\:-][\w~./\\: -]*")
_RANGE = re.compile(r"(-?\d*\.?\d+)(?:\.\.|,|:)(-?\d*\.?\d+)")


def _read_size(workspace: Workspace, word: str) -> tuple[int | None, int | None]:
    sizes = fitting.parse_sizes(word)
    if sizes is None or len(sizes) > 2 or 0 in sizes:
        raise UsageError(
            f"`{word}` is not a size. Write height by width, as in `--resize 224x224`."
        )
    return (sizes[0], sizes[-1]) if sizes else (None, None)


def _read_range(workspace: Workspace, word: str) -> tuple[float, float]:
    if not (ends := _RANGE.fullmatch(word.strip("[]()").replace(" ", ""))):
        advice = "Name the values of black and white, as in `--scale 0..1` or `--scale -1..1`."
        raise UsageError(f"`{word}` is not a range. {advice}")
    return float(ends[1]), float(ends[2])


Assignment = Annotated[str, ArgumentKind(verbatim, complete="feed", spaces=True)]
FedName = Annotated[str, ArgumentKind(verbatim, complete="fed")]
Size = Annotated[tuple[int | None, int | None], ArgumentKind(_read_size, "[HxW]", bare="x")]
Range = Annotated[tuple[float, float], ArgumentKind(_read_range, "[LOW..HIGH]", bare="0..1")]


class _Options(NamedTuple):
    """The flags of `feed`."""

    resize: tuple[int | None, int | None] | None
    scale: tuple[float, float] | None
    header: bool | None

    def check(self, tensor: Tensor, path: Path | None, key: str) -> None:
        """Refuse a flag that would have no effect."""
        suffix = path.suffix.lower() if path else ""
        is_text = tensor.dtype is string
        is_picture = path is not None and suffix not in reading.DATA_SUFFIXES
        if (self.resize or self.scale) and (not is_picture or is_text):
            raise DataError("`--resize` and `--scale` are for a picture that is fed as numbers.")
        is_whole_file = is_text and suffix == ".txt" and not key
        if self.header is not None and (suffix not in reading.TABLE_SUFFIXES or is_whole_file):
            raise DataError("`--header` and `--no-header` are for a table.")
        if self.header is False and _features_of(tensor):
            raise DataError("its header must name the model's features.")


@command(
    "Run",
    usage="feed [NAME = VALUE] [--resize [HxW]] [--scale [LOW..HIGH]] [--header | --no-header]",
)
def feed(
    workspace: Workspace,
    assignment: Assignment = "",
    *,
    resize: Size | None = None,
    scale: Range | None = None,
    header: bool = False,
    no_header: bool = False,
) -> ValueList:
    """Feed any tensor, in every run until `unfeed`; or list the feeds.

    VALUE is Python; another tensor, computed anew for each run; `random`, `zeros` or `ones`, with
    an optional shape; or a file: `.npy`, `.npz[KEY]`, `.json[KEY]`, `.csv[COLUMNS]` or a picture.
    A missing batch axis is added, and whatever else was done is said.

    --resize: Stretch a picture to the tensor's size, or to this height and width.
    --scale: Map a picture's black and white to these values; 0..1 if none are given.
    --header: Skip a table's first row, whatever it holds.
    --no-header: Feed a table's first row, whatever it holds.
    > feed x = np.eye(3)
    > feed x = random 32x784
    > feed x = iris.csv[0:4]
    > feed input = cat.jpg --resize --scale -1..1
    > feed images = valid_images
    """
    if not (assignment or resize or scale or header or no_header):
        return _listing(workspace)
    if header and no_header:
        raise UsageError("Give `--header` or `--no-header`, not both.")
    name, equals, source = (part.strip() for part in assignment.partition("="))
    if not (name and equals and source):
        raise UsageError("`feed` needs a name, `=` and a value.", find_command("feed").usage)
    tensor = as_tensor(resolve_one(workspace, name))
    workspace.check_reachable(tensor)
    notes: list[str] = []
    options = _Options(resize, scale, header if header or no_header else None)
    path, key = _file_in(workspace, tensor, source)
    try:
        options.check(tensor, path, key)
        if path is None:
            value = _read_value(workspace, tensor, source, notes)
        else:
            value = _read_path(workspace, tensor, path, key, options, notes)
        if isinstance(value, TensorLike):
            value = _checked_source(workspace, tensor, value.as_graph_element())
        else:
            given, value = value, _converted(tensor, value, notes)
            if (loss := _loss(tensor, given, value)) and path is not None:
                raise DataError(loss, "To feed that on purpose, load and convert it in Python.")
            if loss:
                workspace.output.warn(loss)
    except DataError as error:
        message = f"Cannot feed `{source}` to `{name}`: {error}"
        raise CommandError(message, *error.fixes, code=error.code) from None
    if workspace.pause is not None:
        notes.append(f"for later runs; `set {name} = ...` changes the paused one")
    workspace.feeds[tensor] = Feed(value, source)
    workspace.forget_values()
    return ValueList(
        [named(workspace, workspace.names(), tensor, value, "; ".join(notes))], "feeds"
    )


def _listing(workspace: Workspace) -> ValueList:
    names = workspace.names()
    feeds = [
        named(workspace, names, tensor, value, "" if type(value) is Tensor else f"from `{source}`")
        for tensor, (value, source) in workspace.feeds.items()
    ]
    remark = "" if feeds else "Nothing is fed. `placeholders` shows what is waiting."
    return ValueList(feeds, "feeds", remark)


@command("Run")
def unfeed(workspace: Workspace, *name: FedName) -> Message:
    """Remove some feeds, or all of them.

    > unfeed x
    """
    removed = [] if name else list(workspace.feeds)
    for word in name:
        fed = [each for each in resolve(workspace, word) if each in workspace.feeds]
        if not fed:
            raise CommandError(f"`{word}` is not fed.", "`feed` lists the feeds.")
        removed += [as_tensor(each) for each in fed if each not in removed]
    for tensor in removed:
        del workspace.feeds[tensor]
    workspace.forget_values()
    listed = some([f"`{element_name(tensor)}`" for tensor in removed])
    return Message(f"No longer fed: {listed}" if removed else "Nothing is fed.", {"unfed": removed})


def _generator(workspace: Workspace) -> np.random.Generator:
    """Seeded, so that the same lines give the same results."""
    return np.random.default_rng(0)


def _read_path(
    workspace: Workspace, tensor: Tensor, path: Path, key: str, options: _Options, notes: list[str]
) -> Any:
    is_picture = path.suffix.lower() not in reading.DATA_SUFFIXES
    if is_picture and key:
        raise DataError(f"it has no keys or columns, so `[{key}]` picks nothing.")
    try:
        if is_picture and tensor.dtype is not string:
            return _read_picture(tensor, path, options.resize, options.scale, notes)
        return _read_file(workspace, tensor, path, key, options.header, notes)
    except OSError as error:
        raise DataError(f"{error.strerror or error}.") from None


def _read_value(workspace: Workspace, tensor: Tensor, source: str, notes: list[str]) -> Any:
    made_up = _MADE_UP.fullmatch(source)
    held = workspace.namespace.get(source)
    if made_up and not isinstance(held, np.ndarray | list | TensorLike):
        sizes = fitting.parse_sizes(made_up[2])
        if sizes is not None:
            full = fitting.full_shape(sizes if made_up[2] else None, tensor, notes)
            generator = workspace.part(_generator)
            if expected := encoding_of(tensor):
                return encoding.made_up(made_up[1], expected, full, generator, notes)
            return fitting.made_up(made_up[1], full, tensor.dtype.base_dtype, generator)
    is_literal = re.fullmatch(r"""["'].*|-?[\d.].*|True|False|None""", source)
    is_name = lookup(workspace, source) or re.fullmatch(r"[\w/]+(:\d+)?", source)
    if is_name and not is_literal and source.partition("/")[0] not in workspace.namespace:
        return as_tensor(resolve_one(workspace, source))
    value = workspace.evaluate(source)
    if encoding.is_records(value) and (features := _features_of(tensor)):
        return encoding.examples(value, features, notes)
    return value


def _features_of(tensor: Tensor) -> tuple[Feature, ...]:
    """What the model reads from the tensor, if it takes serialized Examples."""
    expected = encoding_of(tensor)
    return expected.features if expected else ()


def _file_in(workspace: Workspace, tensor: Tensor, source: str) -> tuple[Path | None, str]:
    """The file that `source` names, if it names one, and the key after it."""
    match = _FILE.fullmatch(source)
    assert match
    word, path = match["path"], read_path(workspace, match["path"])
    is_quoted = unquote(word) == word[1:-1]
    if is_quoted and tensor.dtype is string:
        return None, ""
    if os.path.isfile(path) and (path.suffix or os.sep in word):
        return path, match["key"] or ""
    # A file that is not there is still reported as one, unless this could be Python or a node.
    start = re.match(r"\w*", word)
    is_python = start and (start[0] in workspace.namespace or lookup(workspace, start[0]))
    looks_like_path = is_quoted or _PATH.fullmatch(word)
    if (
        looks_like_path
        and path.suffix[1:2].isalpha()
        and not is_python
        and not lookup(workspace, word)
    ):
        return path, ""
    return None, ""


def _read_file(
    workspace: Workspace,
    tensor: Tensor,
    path: Path,
    key: str,
    header: bool | None,
    notes: list[str],
) -> Any:
    dtype, suffix = tensor.dtype.base_dtype, path.suffix.lower()
    if suffix in (".json", ".csv", ".tsv") and (features := _features_of(tensor)):
        records = reading.read_records(path, key, features, notes)
        if not encoding.is_records(records):
            raise DataError("it holds neither an object of features nor a list of them.")
        return encoding.examples(records, features, notes)
    if dtype is string and not key and (suffix == ".txt" or suffix not in reading.DATA_SUFFIXES):
        reading.check_size(path.stat().st_size)
        notes.append("fed the file's bytes as one string")
        return path.read_bytes()
    label = named(workspace, workspace.names(), tensor, None).label
    shape = likely_shape(tensor)
    try:
        value = reading.read_array(path, key, label, dtype, notes, header)
    except DoubtfulHeaderError:
        notes.clear()
        rows = reading.read_array(path, key, label, dtype, notes, header=False)
        fits = [fitting.table_fits(each, shape) for each in (rows, rows[1:])]
        if all(fits):
            raise
        value = rows[1:] if fits[1] else rows
        if any(fits):
            notes.append(f"took its first row as {'a header' if fits[1] else 'data'}, to fit")
    if suffix in reading.TABLE_SUFFIXES:
        return fitting.fit(value, shape, notes, is_table=True)
    return value


def _read_picture(
    tensor: Tensor,
    path: Path,
    resize: tuple[int | None, int | None] | None,
    scale: tuple[float, float] | None,
    notes: list[str],
) -> Array:
    from tfrepl.datafiles.images import read_image  # Loads Pillow.

    shape = likely_shape(tensor)
    pixels, white = read_image(path, shape, resize, notes)
    if shape is None:
        notes.append("added a batch axis")
        pixels = pixels[None]
    if scale:
        if not 0 <= pixels.min() <= pixels.max() <= white:
            span = f"{pixels.min():g}..{pixels.max():g}"
            raise DataError(f"its values span {span}, so `--scale` cannot tell black and white.")
        low, high = scale
        notes.append(f"scaled 0..{white} to {low:g}..{high:g}")
        return low + pixels.astype(np.float32) / white * (high - low)
    if tensor.dtype.is_floating and white > 1:
        notes.append(f"left it in 0..{white} (`--scale` makes that 0..1)")
    return pixels


def _converted(tensor: Tensor, value: Any, notes: list[str]) -> Array:
    """A private copy of `value` that fits the tensor. Raises what `Session.run` would."""
    if value is None:
        raise CommandError(
            f"Cannot feed None to `{element_name(tensor)}`.", code="unconvertible-feed"
        )
    if isinstance(value, np.ndarray) and _casts_badly(value, tensor):
        raise CommandError(
            f"Cannot feed an array of {value.dtype} to `{element_name(tensor)}`, which is "
            f"{tensor.dtype.base_dtype.name}.",
            "Convert it to plain numbers first.",
            code="unconvertible-feed",
        )
    with np.errstate(all="ignore"):
        try:
            array = feed_array(tensor, value)
        except ValueError as error:
            if not isinstance(fault := fault_of(error), FeedShapeMismatch):
                raise
            array = feed_array(tensor, fitting.fit(fault.value, tensor.sizes, notes))
    array = fitting.fit(array, likely_shape(tensor), notes)
    copy: Array = array.copy()
    return copy


def _casts_badly(array: Array, tensor: Tensor) -> bool:
    """NumPy would drop an imaginary part, count a date in its own units, or pick a field."""
    is_complex = array.dtype.kind == "c" and not tensor.dtype.is_complex
    return is_complex or array.dtype.kind in "Mm" or array.dtype.names is not None


def _loss(tensor: Tensor, value: Any, fed: Array) -> str:
    """What converting `value` has changed beyond rounding, or nothing."""
    if tensor.dtype is string:
        return ""
    given, fed = np.asarray(value).reshape(-1), fed.reshape(-1)
    if given.dtype.kind not in "iuf" or given.dtype == fed.dtype:
        return ""
    is_exact = tensor.dtype.is_integer or tensor.dtype.is_bool
    changed = np.flatnonzero(given != fed if is_exact else np.isfinite(given) & ~np.isfinite(fed))
    if not changed.size:
        return ""
    example = f"{number_text(given[changed[0]].item(), 6)} became {fed[changed[0]]}"
    return (
        f"`{element_name(tensor)}` is {tensor.dtype.base_dtype.name}, which changed "
        f"{changed.size:,} of the {given.size:,} values: {example}."
    )


def _checked_source(workspace: Workspace, tensor: Tensor, source: Tensor) -> Tensor:
    workspace.check_reachable(source)
    if source.op.type == "VarHandleOp":
        source = _value_of_variable(source)
    same_dtype = source.dtype.base_dtype is tensor.dtype.base_dtype
    if not same_dtype or not shapes.compatible(source.sizes, tensor.sizes):
        raise CommandError(
            f"`{element_name(source)}` is {tensor_spec(source)}, which does not fit "
            f"`{element_name(tensor)}`, {tensor_spec(tensor)}.",
            code="feed-shape-mismatch" if same_dtype else "dtype-mismatch",
        )
    return source


def _value_of_variable(handle: Tensor) -> Tensor:
    reads = (op for op in handle.consumers() if op.type == "ReadVariableOp")
    return next((op.outputs[0] for op in reads), handle)
