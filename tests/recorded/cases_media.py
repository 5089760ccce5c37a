"""tf.image and the sound ops."""

import numpy as np
from cases_nn import observed
from recording import numbers, raised, run, static_shape

IMAGE = np.abs(numbers(5, 4, 3))
BYTES = (IMAGE * 255).astype(np.uint8)
BOXES = np.float32(
    [
        [0, 0, 0.6, 0.6],
        [0.1, 0, 0.7, 0.6],
        [0.9, 0.9, 0.5, 0.4],
        [-0.1, 0.3, 0.6, 1.2],
        [0, 0, 1, 1],
    ]
)
SCORES = np.float32([0.9, 0.8, 0.3, 0.6, 0.5])


def described(tf, function, *arrays):
    return observed(tf, function, *arrays, differentiable=False, named=False)


def case_resizing(tf):
    image, batch = tf.image, numbers(2, 5, 4, 2)
    smooth = (image.resize_bilinear, image.resize_bicubic, image.resize_nearest_neighbor)
    options = ({}, {"align_corners": True}, {"half_pixel_centers": True})
    methods = ("BILINEAR", "NEAREST_NEIGHBOR", "BICUBIC", "AREA")
    return [
        [
            observed(tf, lambda x, f=f, o=o: f(x, [3, 7], **o), batch)
            for f in smooth
            for o in options
        ],
        [
            described(tf, lambda x, m=m: image.resize_images(x, [7, 3], m), BYTES)
            for m in (getattr(image.ResizeMethod, name) for name in methods)
        ],
        described(tf, lambda x: image.resize_area(x, [2, 3], True), batch),
        described(tf, lambda x: image.resize(x, [5, 4]), BYTES[None]),
        described(tf, lambda x: image.resize(x, [3, 3], preserve_aspect_ratio=True), BYTES[None]),
        described(tf, lambda x: image.resize_image_with_pad(x, 4, 7), IMAGE),
        described(tf, lambda x: image.resize_image_with_pad(x, 7, 3), batch),
    ]


def case_geometry(tf):
    image = tf.image
    functions = [
        image.flip_left_right,
        image.flip_up_down,
        image.transpose_image,
        lambda x: image.crop_to_bounding_box(x, 1, 2, 3, 2),
        lambda x: image.pad_to_bounding_box(x, 1, 0, 6, 5),
        lambda x: image.resize_image_with_crop_or_pad(x, 2, 7),
        lambda x: image.resize_with_crop_or_pad(x, 8, 1),
        lambda x: image.central_crop(x, 0.5),
    ]
    small = BYTES[..., :1]
    turns = tf.placeholder(tf.int32, [])
    return [
        [described(tf, function, x) for function in functions for x in (small, small[None])],
        run(tf, [image.rot90(small, k) for k in (1, 2, -1, 4, turns)], {turns: 3}),
        raised(image.crop_to_bounding_box, IMAGE, 3, 0, 3, 1),
        raised(image.pad_to_bounding_box, IMAGE, 0, 0, 3, 9),
        raised(run, tf, image.crop_to_bounding_box(IMAGE, turns, 0, 3, 1), {turns: 3}),
        raised(image.resize_images, tf.placeholder(tf.uint8), [2, 2]),
    ]


def case_colors(tf):
    image = tf.image
    for_both = [
        lambda x: image.adjust_brightness(x, 0.2),
        lambda x: image.adjust_contrast(x, 1.7),
        lambda x: image.adjust_hue(x, -0.3),
        lambda x: image.adjust_saturation(x, 1.6),
        lambda x: image.adjust_gamma(x, 2.0, 0.9),
        image.rgb_to_grayscale,
        lambda x: image.grayscale_to_rgb(x[..., :1]),
        lambda x: [image.convert_image_dtype(x, to) for to in (tf.float32, tf.uint8, tf.int16)],
    ]
    names = """per_image_standardization rgb_to_hsv hsv_to_rgb rgb_to_yuv yuv_to_rgb yiq_to_rgb
    total_variation"""
    return [
        [described(tf, function, x) for function in for_both for x in (IMAGE[:3], BYTES[:3])],
        {name: described(tf, getattr(image, name), IMAGE) for name in names.split()},
        run(tf, image.convert_image_dtype(np.int32([[[-5, 3 << 24, 1 << 30]]]), tf.uint8, True)),
    ]


def case_measures(tf):
    a, b = (tf.constant(np.abs(numbers(2, 12, 13, 2, seed=seed))) for seed in (0, 1))
    image = tf.image
    measures = [image.psnr(a, b, 1.0), image.ssim(a, a * b, 1.0), image.ssim(a[0], b[0], 1.0)]
    measures += [image.sobel_edges(a), *image.image_gradients(a)]
    return [[static_shape(measure) for measure in measures], run(tf, measures)]


def case_boxes(tf):
    image = tf.image
    per_class = np.stack([SCORES, SCORES[::-1] - 0.05], -1)[None]
    chosen = [
        image.non_max_suppression(BOXES, SCORES, 3),
        image.non_max_suppression_padded(BOXES, SCORES, 6, 0.3, 0.4, True),
        image.non_max_suppression_with_scores(BOXES, SCORES, 5, 1.0, 0.1, 0.5),
        image.combined_non_max_suppression(BOXES[None, :, None], per_class, 3, 7),
        image.draw_bounding_boxes(np.zeros((1, 4, 4, 3), np.float32), BOXES[None]),
        image.draw_bounding_boxes(IMAGE[None, ..., :1], BOXES[None, :2], colors=[[0.5] * 4]),
    ]
    crops = [
        observed(
            tf,
            lambda x, boxes, m=m: image.crop_and_resize(x, boxes, [0, 1, 1, 0, 1], [2, 3], m, 9),
            numbers(2, 5, 4, 1),
            BOXES * np.float32(0.93),
        )
        for m in ("bilinear", "nearest")
    ]
    return [run(tf, [tf.nest.flatten(item) for item in chosen]), crops]


def case_image_files(tf):
    image = tf.image
    png, jpeg = image.encode_png(BYTES[:3]), image.encode_jpeg(BYTES[:3], quality=90)
    decoded = [
        image.decode_png(png),
        image.decode_png(png, 4),
        image.decode_jpeg(png, 3),
        image.decode_image(png, dtype=tf.float32),
        image.decode_jpeg(jpeg, dct_method="INTEGER_ACCURATE"),
        image.decode_jpeg(jpeg, 1, dct_method="INTEGER_ACCURATE"),
        image.extract_jpeg_shape(jpeg),
        image.is_jpeg(jpeg),
        image.is_jpeg(png),
    ]
    return [
        [static_shape(tensor) for tensor in decoded],
        run(tf, decoded),
        raised(run, tf, image.decode_jpeg(b"no image")),
        raised(run, tf, image.decode_png(tf.substr(png, 0, 60))),
    ]


def case_sound(tf):
    file = tf.audio.encode_wav(numbers(400, 2), 8000)
    audio, rate = tf.audio.decode_wav(file, desired_channels=3, desired_samples=420)
    return [static_shape(audio), run(tf, [audio, rate, tf.strings.length(file)])]


def case_warping(tf):
    images, warp = tf.constant(numbers(2, 5, 6, 2)), tf.contrib.image
    terms = [1, 0.2, -0.3, 0.1, 0.9, 0.4, 0.02, 0.01]
    results = [
        warp.rotate(images, [0.4, -1.0]),
        warp.rotate(images[0], 0.7, "BILINEAR"),
        warp.translate(images[0, :, :, 0], [1.5, -1]),
        warp.translate(tf.cast(images * 100 + 100, tf.uint8)[0, :3, :3], [0.5, 0], "BILINEAR"),
        warp.transform(images, terms, "BILINEAR", [3, 4]),
    ]
    return run(tf, results), [static_shape(result) for result in results[:4]]
