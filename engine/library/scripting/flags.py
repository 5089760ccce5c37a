"""`tf.flags` and `tf.app`: absl's flags, parsed when one of them is first read."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from absl import flags as _absl

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


class _LazyFlags:
    """The values of the defined flags, as attributes. The first read parses `sys.argv`."""

    def __getattr__(self, name: str) -> Any:
        if not name.endswith("__") and not _absl.FLAGS.is_parsed():
            _absl.FLAGS(sys.argv, known_only=True)
        if name == "_parse_flags":  # Scripts from before TensorFlow 1.5 call this.
            return lambda: _absl.FLAGS(sys.argv, known_only=True)[1:]
        if name == "__flags":
            return _absl.FLAGS._flags()
        return getattr(_absl.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_absl.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_absl.FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return _absl.FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        _absl.FLAGS[name] = flag

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _absl.FLAGS(*args, **kwargs)

    def __iter__(self) -> Iterator[str]:
        yield from _absl.FLAGS

    def __len__(self) -> int:
        return len(_absl.FLAGS)

    def __dir__(self) -> list[str]:
        return dir(_absl.FLAGS)

    def __str__(self) -> str:
        return str(_absl.FLAGS)


def _with_old_keywords(name: str) -> Callable[..., Any]:
    define = getattr(_absl, name)

    @functools.wraps(define)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): v for key, v in kwargs.items()})

    wrapper.__module__, wrapper.__qualname__ = __name__, name  # Where pickle looks for it.
    return wrapper


_absl.disclaim_key_flags()  # So that a flag belongs to the script that defines it.
__all__ = [name for name in dir(_absl) if not name.startswith("_")]
globals().update({name: getattr(_absl, name) for name in __all__})
globals().update(
    {
        f"DEFINE_{kind}": _with_old_keywords(f"DEFINE_{kind}")
        for kind in ("string", "boolean", "bool", "float", "integer")
    }
)
FLAGS = _LazyFlags()


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    """Parse the flags, call `main` with the other arguments, and exit with its result.

    absl's own `run` is avoided: importing it takes flag names, such as `log_dir`, from scripts.
    """
    script = sys.modules["__main__"]
    try:
        rest = _absl.FLAGS(sys.argv if argv is None else argv, known_only=True)
    except _absl.Error as error:
        sys.exit(f"FATAL Flags parsing error: {error}\nPass --help to see help on flags.")
    if {"-h", "--help", "--helpshort", "--helpfull"}.intersection(rest[1:]):
        sys.stdout.write(f"{script.__doc__ or f'USAGE: {rest[0]} [flags]'}\nflags:\n{FLAGS}\n")
        sys.exit(1)
    sys.exit((main or script.main)(rest))
