"""Image files of each kind decode to TensorFlow's very pixels."""

import itertools
import struct
import zlib

import numpy as np
from recording import run

CHANNELS_OF_COLOUR_TYPE = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def noise(*shape):
    return np.random.RandomState(0).randint(0, 256, shape).astype(np.uint8)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(colour_type, depth, early=b"", late=b""):
    rows = noise(6, 1 + CHANNELS_OF_COLOUR_TYPE[colour_type] * depth)
    rows[0], rows[:, 0] = 0, [0, 0, 1, 2, 3, 4]  # Each row has another filter.
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 6, depth, colour_type, 0, 0, 0))
    palette = chunk(b"PLTE", noise(3 << depth).tobytes()) if colour_type == 3 else b""
    pixels = chunk(b"IDAT", zlib.compress(rows.tobytes()))
    return b"\x89PNG\r\n\x1a\n" + header + early + palette + late + pixels + chunk(b"IEND", b"")


def bmp(bits, height):
    palette = noise(1024).tobytes() if bits == 8 else b""
    body = palette + noise(abs(height), (3 * bits + 31) // 32 * 4).tobytes()
    header = struct.pack("<IiiHH24x", 40, 3, height, 1, bits)
    return b"BM" + struct.pack("<III", 54 + len(body), 0, 54 + len(palette)) + header + body


def decoded(tf, decode, data, **options):
    """The shape and a checksum of the pixels, or the class of the error."""
    with tf.Graph().as_default():
        contents = tf.placeholder(tf.string)
        try:
            pixels = run(tf, decode(contents, **options), {contents: data})
        except tf.errors.OpError as error:
            return type(error).__name__
    return f"{pixels.dtype}{list(pixels.shape)} {zlib.crc32(pixels.tobytes())}"


def case_png(tf):
    kinds = [(0, 1), (0, 4), (0, 8), (0, 16), (2, 8), (2, 16), (3, 4), (4, 8), (4, 16), (6, 16)]
    files = [png(*kind) for kind in kinds]
    keys = [(0, 2, b"\0\1"), (0, 16, bytes(2)), (2, 8, bytes(6)), (3, 8, b"\0\x80")]
    files += [png(kind, depth, late=chunk(b"tRNS", key)) for kind, depth, key in keys]
    return [
        decoded(tf, tf.image.decode_png, file, channels=channels, dtype=dtype)
        for file, channels, dtype in itertools.product(files, (0, 1, 3, 4), (tf.uint8, tf.uint16))
    ]


def case_png_with_other_chunks(tf):
    extras = [chunk(b"gAMA", struct.pack(">I", gamma)) for gamma in (45455, 98000)]
    extras += [chunk(b"sRGB", b"\0"), chunk(b"tEXt", b"k\0v")[:-1] + b"\0"]
    extras += [chunk(b"zTXt", b"k\0\0" + zlib.compress(b"a" * 2_000_000))]
    files = [png(*kind, early=extra) for kind in [(2, 8), (2, 16), (3, 8)] for extra in extras]
    whole = png(2, 8)
    files += [whole + b"more", whole[:-12], whole[:-13] + b"\0" + whole[-12:]]
    return [decoded(tf, tf.image.decode_png, file, channels=1) for file in files]


def case_bmp(tf):
    files = [bmp(bits, height) for bits in (8, 24, 32) for height in (2, -2)]
    return [decoded(tf, tf.image.decode_bmp, file) for file in [*files, files[2][:-9]]]


def case_jpeg(tf):
    encode = tf.image.encode_jpeg
    images = [noise(19, 27, 3), noise(3, 21, 3), noise(9, 9, 1)]
    files = run(tf, [*map(encode, images), encode(images[0], chroma_downsampling=False)])
    options = [{}, {"fancy_upscaling": False}, {"dct_method": "INTEGER_ACCURATE"}]
    options += [{"channels": n} for n in (1, 3, 4)] + [{"ratio": n} for n in (2, 4, 8)]
    with_stray_bytes = files[0][:20] + b"\0\0" + files[0][20:]
    return [
        [decoded(tf, tf.image.decode_jpeg, file, **each) for file in files for each in options],
        decoded(tf, tf.image.decode_jpeg, with_stray_bytes, dct_method="INTEGER_ACCURATE"),
        [decoded(tf, tf.image.decode_jpeg, x) for x in (files[0][:-9], files[:1], bmp(24, 2))],
    ]
