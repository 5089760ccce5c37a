"""The masked CRC-32C that guards records, tables and saved tensors."""

from __future__ import annotations

import google_crc32c

from engine.formats.protobuf.wire import Buffer

_CHUNK = 1 << 18


def masked_crc(*parts: Buffer) -> int:
    """The checksum of the parts, one after the other."""
    crc = 0
    for part in parts:
        if type(part) is bytes:
            crc = google_crc32c.extend(crc, part)
            continue
        # The library takes only `bytes`. Copying in chunks keeps a large tensor from doubling.
        for start in range(0, len(part), _CHUNK):
            crc = google_crc32c.extend(crc, bytes(part[start : start + _CHUNK]))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
