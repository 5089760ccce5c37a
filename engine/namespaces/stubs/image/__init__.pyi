# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.media.boxes import (combined_non_max_suppression as combined_non_max_suppression,
    crop_and_resize as crop_and_resize, draw_bounding_boxes as draw_bounding_boxes,
    extract_glimpse as extract_glimpse, non_max_suppression as non_max_suppression,
    non_max_suppression_overlaps as non_max_suppression_overlaps,
    non_max_suppression_padded as non_max_suppression_padded,
    non_max_suppression_with_scores as non_max_suppression_with_scores,
    sample_distorted_bounding_box as sample_distorted_bounding_box)
from engine.builders.media.codecs import (adjust_jpeg_quality as adjust_jpeg_quality,
    decode_and_crop_jpeg as decode_and_crop_jpeg, decode_bmp as decode_bmp,
    decode_gif as decode_gif, decode_image as decode_image, decode_jpeg as decode_jpeg,
    decode_png as decode_png, encode_jpeg as encode_jpeg, encode_png as encode_png,
    extract_jpeg_shape as extract_jpeg_shape, is_jpeg as is_jpeg,
    random_jpeg_quality as random_jpeg_quality)
from engine.builders.media.colors import (adjust_brightness as adjust_brightness,
    adjust_contrast as adjust_contrast, adjust_gamma as adjust_gamma, adjust_hue as adjust_hue,
    adjust_saturation as adjust_saturation, convert_image_dtype as convert_image_dtype,
    grayscale_to_rgb as grayscale_to_rgb, hsv_to_rgb as hsv_to_rgb,
    image_gradients as image_gradients, per_image_standardization as per_image_standardization,
    per_image_standardization as per_image_whitening, psnr as psnr,
    random_brightness as random_brightness, random_contrast as random_contrast,
    random_hue as random_hue, random_saturation as random_saturation,
    rgb_to_grayscale as rgb_to_grayscale, rgb_to_hsv as rgb_to_hsv, rgb_to_yiq as rgb_to_yiq,
    rgb_to_yuv as rgb_to_yuv, sobel_edges as sobel_edges, ssim as ssim,
    total_variation as total_variation, yiq_to_rgb as yiq_to_rgb, yuv_to_rgb as yuv_to_rgb)
from engine.builders.media.resizing import (ResizeMethod as ResizeMethod,
    central_crop as central_crop, crop_to_bounding_box as crop_to_bounding_box,
    flip_left_right as flip_left_right, flip_up_down as flip_up_down,
    pad_to_bounding_box as pad_to_bounding_box, random_flip_left_right as random_flip_left_right,
    random_flip_up_down as random_flip_up_down, resize_images as resize, resize_area as resize_area,
    resize_image_with_crop_or_pad as resize_image_with_crop_or_pad,
    resize_image_with_pad as resize_image_with_pad, resize_images as resize_images,
    resize_image_with_crop_or_pad as resize_with_crop_or_pad, rot90 as rot90,
    transpose as transpose, transpose as transpose_image)
from engine.builders.nn.convolution import (extract_image_patches as extract_image_patches,
    extract_image_patches as extract_patches)
from engine.builders.random import (random_crop as random_crop)
from engine.namespaces.stubs._factory_made.builders_media_resizing import (resize_bicubic as resize_bicubic,
    resize_bilinear as resize_bilinear, resize_nearest_neighbor as resize_nearest_neighbor)
__all__ = ["ResizeMethod", "adjust_brightness", "adjust_contrast", "adjust_gamma", "adjust_hue",
    "adjust_jpeg_quality", "adjust_saturation", "central_crop", "combined_non_max_suppression",
    "convert_image_dtype", "crop_and_resize", "crop_to_bounding_box", "decode_and_crop_jpeg",
    "decode_bmp", "decode_gif", "decode_image", "decode_jpeg", "decode_png", "draw_bounding_boxes",
    "encode_jpeg", "encode_png", "extract_glimpse", "extract_image_patches", "extract_jpeg_shape",
    "extract_patches", "flip_left_right", "flip_up_down", "grayscale_to_rgb", "hsv_to_rgb",
    "image_gradients", "is_jpeg", "non_max_suppression", "non_max_suppression_overlaps",
    "non_max_suppression_padded", "non_max_suppression_with_scores", "pad_to_bounding_box",
    "per_image_standardization", "per_image_whitening", "psnr", "random_brightness",
    "random_contrast", "random_crop", "random_flip_left_right", "random_flip_up_down", "random_hue",
    "random_jpeg_quality", "random_saturation", "resize", "resize_area", "resize_bicubic",
    "resize_bilinear", "resize_image_with_crop_or_pad", "resize_image_with_pad", "resize_images",
    "resize_nearest_neighbor", "resize_with_crop_or_pad", "rgb_to_grayscale", "rgb_to_hsv",
    "rgb_to_yiq", "rgb_to_yuv", "rot90", "sample_distorted_bounding_box", "sobel_edges", "ssim",
    "total_variation", "transpose", "transpose_image", "yiq_to_rgb", "yuv_to_rgb"]
