"""tf.image and tf.audio."""

from engine.namespaces.table import alias, export

IMAGE = "image"

alias(IMAGE, "python.ops.image_ops", "python.ops.image_ops_impl", "python.ops.gen_image_ops")

export(
    "builders.media.resizing",
    """ResizeMethod central_crop crop_to_bounding_box flip_left_right flip_up_down
    pad_to_bounding_box random_flip_left_right random_flip_up_down resize=resize_images resize_area
    resize_bicubic resize_bilinear resize_image_with_crop_or_pad resize_image_with_pad resize_images
    resize_nearest_neighbor resize_with_crop_or_pad=resize_image_with_crop_or_pad rot90 transpose
    transpose_image=transpose""",
    IMAGE,
)
export(
    "builders.media.colors",
    """adjust_brightness adjust_contrast adjust_gamma adjust_hue adjust_saturation
    convert_image_dtype grayscale_to_rgb hsv_to_rgb image_gradients per_image_standardization
    per_image_whitening=per_image_standardization psnr random_brightness random_contrast random_hue
    random_saturation rgb_to_grayscale rgb_to_hsv rgb_to_yiq rgb_to_yuv sobel_edges ssim
    total_variation yiq_to_rgb yuv_to_rgb""",
    IMAGE,
)
export(
    "builders.media.boxes",
    """combined_non_max_suppression crop_and_resize draw_bounding_boxes non_max_suppression
    non_max_suppression_overlaps non_max_suppression_padded non_max_suppression_with_scores
    extract_glimpse sample_distorted_bounding_box""",
    IMAGE,
)
export(
    "builders.media.codecs",
    """decode_and_crop_jpeg decode_bmp decode_gif decode_image decode_jpeg decode_png encode_jpeg
    extract_jpeg_shape is_jpeg""",
    IMAGE,
    "io",
)
export("builders.media.codecs", "adjust_jpeg_quality encode_png random_jpeg_quality", IMAGE)
export("builders.media.codecs", "decode_wav encode_wav", "audio")
export(
    "builders.media.codecs",
    "audio_spectrogram decode_wav encode_wav mfcc",
    "contrib.framework.python.ops.audio_ops",
    "python.ops.gen_audio_ops",
)
export(
    "library.contrib_image",
    "angles_to_projective_transforms rotate transform translate",
    "contrib.image",
)
