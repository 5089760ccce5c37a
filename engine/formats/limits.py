"""What a file may ask of us. Each limit lies well above what real models need."""

_GIB = 1 << 30

MESSAGE_BYTES = 2 * _GIB  # A graph, meta graph or record. Protobuf itself allows no more.
TEXT_BYTES = _GIB // 2  # A graph in text format, which is far slower to parse.
CONSTANT_BYTES = 4 * _GIB  # The size that one constant declares.
RANK = 32  # Of a constant or a saved tensor.
NODE_OUTPUTS = 100_000
SPARE_OUTPUTS = 200_000  # Of a whole graph, beyond `OUTPUTS_PER_NODE` for each of its nodes.
OUTPUTS_PER_NODE = 10
UNPACKED_BYTES = 16 * _GIB  # All that is taken out of one archive.
UNPACKED_RATIO = 500  # Unpacked size over packed size, once that passes `UNPACKED_FREELY`.
UNPACKED_FREELY = _GIB // 4
ARCHIVE_MEMBERS = 20_000
ARCHIVE_DEPTH = 3  # Archives within archives; .tar.gz counts as one.
INIT_ELEMENTS = 1 << 22  # Of a tensor that an init op makes, unless the file stores one as large.
INIT_MILLISECONDS = 20_000  # For the loops of a model's own restore or init op.


class LimitError(ValueError):
    """A file is refused for its size, whether or not it is sound."""


def size_text(count: float) -> str:
    """A number of bytes, as people read it."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:  # Three digits would round more up to 1e+03.
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"{what} is {size_text(size)}, past the limit of {size_text(limit)}")
