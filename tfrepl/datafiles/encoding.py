"""Makes the strings that a model decodes for itself: pictures, sound and Example messages."""

from __future__ import annotations

import io
import math
import wave
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine.core.dtypes import string
from engine.core.shapes import as_brackets, element_count
from engine.core.values import as_bytes, string_array
from tfrepl.analysis.encodings import Encoding, Feature
from tfrepl.analysis.phrases import plural, some
from tfrepl.analysis.values import Array
from tfrepl.datafiles.reading import check_size
from tfrepl.errors import DataError

Record = Mapping[str, Any]

_PIXELS = 64
_SAMPLE_RATE = 16000


def made_up(
    kind: str, encoding: Encoding, sizes: Sequence[int], rng: np.random.Generator, notes: list[str]
) -> Array:
    """Strings of these sizes, which decode to `random` values, `zeros` or `ones`."""

    def fractions(*shape: int) -> Array:
        return rng.random(shape) if kind == "random" else np.full(shape, float(kind == "ones"))

    def values(feature: Feature) -> Any:
        count = math.prod(size or 1 for size in feature.shape or ())
        if feature.dtype is string:
            return [b"a" if kind == "random" else b""] * count
        return fractions(count) if feature.dtype.is_floating else fractions(count).round()

    def one() -> bytes:
        if encoding.kind == "picture":
            return _jpeg(fractions(_PIXELS, _PIXELS, 3))
        if encoding.kind == "sound":
            return _wav(fractions(max(encoding.decoder.attrs["desired_samples"], _SAMPLE_RATE)))
        return _example({each.name: values(each) for each in encoding.features}, encoding.features)

    count = math.prod(sizes)
    check_size(count * len(one()))
    made = {"picture": "JPEG picture", "sound": "WAV sound", "example": "Example"}[encoding.kind]
    notes.append(f"made {plural(count, made)}")
    return string_array([one() for _ in range(count)]).reshape(sizes)  # type: ignore[no-any-return]


def _jpeg(fractions: Array) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray((fractions * 255).astype(np.uint8)).save(file, "JPEG")
    return file.getvalue()


def _wav(fractions: Array) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes((fractions * 32767).astype(np.int16).tobytes())
    return file.getvalue()


def is_records(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(item, Mapping) for item in items)


def examples(
    value: Record | Sequence[Record], features: Sequence[Feature], notes: list[str]
) -> Array:
    """Serialize one record, as a scalar, or a list of them, as a vector."""
    records = [value] if isinstance(value, Mapping) else value
    names = [feature.name for feature in features]
    given = {str(key): None for record in records for key in record}
    if given and given.keys().isdisjoint(names):
        raise DataError(f"it has none of the features that the model reads: {some(names, 12)}.")
    encoded = []
    for number, record in enumerate(records, 1):
        try:
            encoded.append(_example(record, features))
        except DataError as error:
            where = f"in record {number}, " if len(records) > 1 else ""
            raise DataError(f"{where}{error}", *error.fixes) from None
    notes.append(f"made {plural(len(records), 'Example')}")
    if unread := [name for name in given if name not in names]:
        notes.append(f"left out {some(unread, 6)}, which the model does not read")
    if absent := [name for name in names if name not in given]:
        notes.append(f"gave no {some(absent, 6)}")
    array: Array = string_array(encoded)
    return array.reshape(()) if isinstance(value, Mapping) else array


def _example(record: Record, features: Sequence[Feature]) -> bytes:
    from engine.formats.protobuf import protos

    example = protos.Example()
    for feature in features:
        if record.get(feature.name) is None:
            if feature.required:
                raise DataError(f"the required feature `{feature.name}` is missing.")
            continue
        stored = example.features.feature[feature.name]
        lists = {"string": stored.bytes_list, "int64": stored.int64_list}
        lists.get(feature.dtype.name, stored.float_list).value.extend(
            _values(record[feature.name], feature)
        )
    return bytes(example.SerializeToString(deterministic=True))


def _values(value: Any, feature: Feature) -> list[Any]:
    items = np.array(value, object).ravel().tolist()
    if element_count(feature.shape) not in (None, len(items)):
        raise DataError(
            f"`{feature.name}` has {plural(len(items), 'value')}, but the model reads "
            f"{as_brackets(feature.shape)}."
        )
    return [_converted(item, feature) for item in items]


def _converted(item: Any, feature: Feature) -> Any:
    try:
        if feature.dtype is string:
            return as_bytes(item)
        if feature.dtype.is_floating:
            return float(item)
        if float(whole := int(np.int64(item))) == float(item):
            return whole
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"`{feature.name}` holds {item!r:.40}, which is no {feature.dtype.name}.")
