"""What the recorded tf.image cases cannot show: randomness, and files that others wrote."""

import io

import numpy as np
import pytest
from helpers import check_gradients, evaluate
from PIL import Image

import engine as tf

PIXELS = np.random.RandomState(0).randint(0, 256, (6, 8, 3), np.uint8)
IMAGE = PIXELS / np.float32(255)


def draws(tensor, count=30):
    with tf.Session() as session:
        return [session.run(tensor) for _ in range(count)]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize(("name", "axis"), [("left_right", 1), ("up_down", 0)])
def test_random_flips_give_both_outcomes_for_an_image_and_within_a_batch(name, axis):
    flip = getattr(tf.image, f"random_flip_{name}")
    outcomes = {PIXELS.tobytes(), np.flip(PIXELS, axis).tobytes()}
    assert {image.tobytes() for image in draws(flip(PIXELS, seed=1))} == outcomes
    (batch,) = draws(flip(np.stack([PIXELS] * 30), seed=1), 1)
    assert {image.tobytes() for image in batch} == outcomes


@pytest.mark.parametrize(
    ("name", "limits", "measure", "bounds"),
    [
        ("brightness", [0.2], lambda x: tf.reduce_mean(x) - 0.5, (-0.2, 0.2)),
        ("contrast", [0.5, 1.5], lambda x: (x[0, 0, 0] - x[0, 1, 0]) / 0.2, (0.5, 1.5)),
        ("hue", [0.1], lambda x: tf.image.rgb_to_hsv(x)[0, 1, 0] - 0.5, (-0.1, 0.1)),
        ("saturation", [0.5, 1.5], lambda x: tf.image.rgb_to_hsv(x)[0, 1, 1] * 3, (0.5, 1.5)),
    ],
)
def test_random_adjustments_fill_their_range(name, limits, measure, bounds):
    image = np.float32([[[0.6, 0.4, 0.4], [0.4, 0.6, 0.6]]])
    amounts = draws(measure(getattr(tf.image, f"random_{name}")(image, *limits, seed=3)))
    assert bounds[0] - 1e-5 <= min(amounts) < max(amounts) <= bounds[1] + 1e-5
    assert np.ptp(amounts) > 0.7 * np.ptp(bounds)


def test_distorted_boxes_respect_their_constraints():
    sample = tf.image.sample_distorted_bounding_box(
        [60, 80, 3], [[[0.25, 0.25, 0.5, 0.5]]], 1, 2, 0.9, [0.5, 2], [0.2, 0.6]
    )
    results = draws(sample)
    assert len({tuple(result.size) for result in results}) > 10
    for (top, left, _), (height, width, _), box in results:
        assert 0.2 <= height * width / 4800 <= 0.6
        assert 0.45 < width / height < 2.1
        covered = (min(top + height, 30) - max(top, 15)) * (min(left + width, 40) - max(left, 20))
        assert covered >= 0.9 * 300
        np.testing.assert_allclose(
            box[0, 0] * [60, 80, 60, 80], [top, left, top + height, left + width], 1e-6
        )


def test_suppression_by_given_overlaps():
    overlaps = [[1, 0.7, 0.2], [0.7, 1, 0], [0.2, 0, 1]]
    kept = tf.image.non_max_suppression_overlaps(overlaps, [0.5, 0.9, 0.1], 3, 0.6)
    assert evaluate(kept).tolist() == [1, 2]


def test_yiq_is_undone_by_its_inverse():
    restored = tf.image.yiq_to_rgb(tf.image.rgb_to_yiq(IMAGE))
    np.testing.assert_allclose(evaluate(restored), IMAGE, atol=1e-6)


def test_a_glimpse_sees_noise_beyond_the_image():
    ((glimpse,),) = draws(tf.image.extract_glimpse(IMAGE[None], [4, 4], [[-1.0, -1.0]]), 1)
    np.testing.assert_array_equal(glimpse[2:, 2:], IMAGE[:2, :2])
    assert IMAGE.min() <= glimpse[:2].min() < glimpse[:2].max() <= IMAGE.max()


def test_a_truncated_jpeg_is_refused():
    cut = saved(Image.fromarray(PIXELS), "JPEG")[:-20]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid JPEG data"):
        evaluate(tf.image.decode_jpeg(cut))
    with pytest.raises(tf.errors.UnimplementedError, match="truncated JPEG"):
        evaluate(tf.image.decode_jpeg(cut, try_recover_truncated=True))


def test_standardizing_integers_gives_floats():
    result = evaluate(tf.image.per_image_whitening(PIXELS))
    assert result.dtype == np.float32
    np.testing.assert_allclose([result.mean(), result.std()], [0, 1], atol=1e-5)


def test_contrast_gradient():
    check_gradients(
        tf.image.adjust_contrast, IMAGE[:2, :2], np.float32(1.5), step=1e-2, tolerance=1e-3
    )


def test_files_decode_by_their_content():
    image = Image.fromarray(PIXELS)
    palette = image.quantize(16)
    colours = np.array(palette.convert("RGB"))
    gif = saved(palette, "GIF", save_all=True, append_images=[palette.transpose(0)])
    deep = PIXELS[..., :1] * np.uint16(200)
    pairs = [
        (tf.image.decode_png(tf.image.encode_png(deep), dtype=tf.uint16), deep),
        (tf.image.decode_png(tf.image.encode_png(deep)), deep >> 8),
        (tf.image.decode_bmp(saved(image, "BMP")), PIXELS),
        (tf.io.decode_png(saved(palette, "PNG")), colours),
        (tf.image.decode_png(saved(image.convert("L"), "PNG"), 3)[..., 2], image.convert("L")),
        (tf.image.decode_gif(gif), [colours, colours[:, ::-1]]),
        (tf.image.decode_image(gif)[0], colours),
        (tf.image.decode_image(gif, expand_animations=False), colours),
    ]
    for tensor, expected in pairs:
        np.testing.assert_array_equal(evaluate(tensor), expected)


def test_jpeg_crops_reductions_and_quality():
    jpeg = tf.image.encode_jpeg(PIXELS)
    whole, crop, half = evaluate(
        [
            tf.image.decode_jpeg(jpeg),
            tf.image.decode_and_crop_jpeg(jpeg, [1, 2, 3, 4]),
            tf.image.decode_jpeg(jpeg, ratio=2),
        ]
    )
    np.testing.assert_array_equal(crop, whole[1:4, 2:6])
    assert half.shape == (3, 4, 3)
    grey = IMAGE[..., :1]
    degraded = [tf.image.adjust_jpeg_quality(grey, 98), tf.image.random_jpeg_quality(grey, 2, 10)]
    fine, coarse = (np.abs(image - grey).mean() for image in draws(degraded, 1)[0])
    assert fine < 0.02 < coarse


def test_a_tone_peaks_in_its_own_bin():
    ops = tf.contrib.framework.python.ops.audio_ops
    tone = np.sin(np.arange(512, dtype=np.float32) * np.pi / 4)[:, None]
    audio, rate = ops.decode_wav(ops.encode_wav(tone, 8000))
    spectrogram = ops.audio_spectrogram(audio, 256, 128, magnitude_squared=True)
    louder = ops.mfcc((spectrogram + 1) * 4, rate) - ops.mfcc(spectrogram + 1, rate)
    power, change = evaluate([spectrogram, louder])
    assert power.argmax(-1).tolist() == [[32] * 3]
    # Loudness moves the first coefficient alone.
    np.testing.assert_allclose(change[0, 0], [np.log(2) * np.sqrt(80)] + [0] * 12, atol=1e-4)


def test_a_file_that_is_not_sound_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="Not a PCM WAV file"):
        evaluate(tf.audio.decode_wav(b"ID3 and so on"))


def test_an_animation_is_not_taken_for_one_image():
    frame = Image.fromarray(PIXELS).quantize(16)
    gif = saved(frame, "GIF", save_all=True, append_images=[frame.transpose(0)])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Got 2 frames"):
        evaluate(tf.image.decode_jpeg(gif))


def test_a_cmyk_jpeg_becomes_rgb():
    image = Image.new("CMYK", (8, 8), (200, 100, 0, 50))
    pixels = evaluate(tf.image.decode_jpeg(saved(image, "JPEG", quality=100)))
    np.testing.assert_allclose(pixels, image.convert("RGB"), atol=2)
