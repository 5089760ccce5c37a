# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.media.codecs import (decode_wav as decode_wav, encode_wav as encode_wav)
__all__ = ["decode_wav", "encode_wav"]
