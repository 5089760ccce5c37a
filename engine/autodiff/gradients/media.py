"""Gradients of the ops on images and sound, and of quantization."""

from __future__ import annotations

from engine.autodiff.gradients.nn.layers import like, sibling
from engine.autodiff.registry import (
    Gradients,
    gradient,
    gradient_not_supported,
    no_gradient,
    to_first_input,
)
from engine.builders.arrays import shapes as arrays
from engine.builders.base import apply
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_mean, reduce_sum
from engine.core import dtypes
from engine.core.operation import Operation, Tensor

no_gradient(
    """NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4
    NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps CombinedNonMaxSuppression DrawBoundingBoxes
    DrawBoundingBoxesV2 SampleDistortedBoundingBox SampleDistortedBoundingBoxV2
    DecodeImage DecodePng DecodeBmp DecodeGif DecodeJpeg DecodeAndCropJpeg ExtractJpegShape
    EncodePng EncodeJpeg EncodeJpegVariableQuality DecodeWav EncodeWav
    QuantizeV2 Dequantize Requantize RequantizationRange QuantizeDownAndShrinkRange QuantizedConv2D
    QuantizedMatMul QuantizedMul QuantizedAdd QuantizedBiasAdd QuantizedRelu QuantizedRelu6
    QuantizedMaxPool QuantizedAvgPool QuantizedReshape QuantizedConcat QuantizedResizeBilinear
    ExtractGlimpse"""
)
gradient_not_supported(
    """ResizeArea RGBToHSV HSVToRGB AdjustHue AdjustSaturation AudioSpectrogram Mfcc
    ScaleAndTranslateGrad CropAndResizeGradImage CropAndResizeGradBoxes
    FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient
    FakeQuantWithMinMaxVarsPerChannelGradient QuantizeAndDequantizeV4"""
)


def _image_size(images: Tensor) -> Tensor:
    size: Tensor = arrays.shape(images)[1:3]
    return size


@gradient("ResizeNearestNeighbor")
def _resize_nearest(op: Operation, grad: Tensor) -> Gradients:
    return like(f"{op.type}Grad", op, grad, _image_size(op.inputs[0])), None


@gradient("ResizeBilinear ResizeBicubic")
def _resize(op: Operation, grad: Tensor) -> Gradients:
    images = op.inputs[0]
    return like(f"{op.type}Grad", op, grad, images) if images.dtype.is_floating else None, None


@gradient("ResizeNearestNeighborGrad ResizeBilinearGrad ResizeBicubicGrad")
def _resize_grad(op: Operation, grad: Tensor) -> Gradients:
    return like(op.type.removesuffix("Grad"), op, grad, _image_size(op.inputs[0])), None


@gradient("ScaleAndTranslate")
def _scale_and_translate(op: Operation, grad: Tensor) -> Gradients:
    images, _, scale, translation = op.inputs
    single = math.cast(images, dtypes.float32)
    to_images = like(f"{op.type}Grad", op, grad, single, scale, translation)
    return math.cast(to_images, images.dtype), None, None, None


@gradient("CropAndResize")
def _crop_and_resize(op: Operation, grad: Tensor) -> Gradients:
    image, boxes, box_ind, _ = op.inputs
    to_image = None
    if image.dtype.is_floating:
        inputs = (grad, boxes, box_ind, arrays.shape(image))
        to_image = like("CropAndResizeGradImage", op, *inputs)
    return to_image, apply("CropAndResizeGradBoxes", grad, image, boxes, box_ind), None, None


@gradient("AdjustContrastv2")
def _adjust_contrast(op: Operation, grad: Tensor) -> Gradients:
    images, factor = op.inputs
    to_factor = reduce_sum(grad * (images - reduce_mean(images, [-3, -2], keepdims=True)))
    return apply(op.type, grad, factor), math.cast(to_factor, dtypes.float32)


@gradient("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def _fake_quant(op: Operation, grad: Tensor) -> Gradients:
    return sibling(f"{op.type}Gradient", op, grad, *op.inputs).outputs


@gradient("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3")
def _straight_through(op: Operation, grad: Tensor) -> Gradients:
    return to_first_input(op, grad)


no_gradient("ExtractGlimpseV2")
gradient_not_supported(
    """
    ImageProjectiveTransform ImageProjectiveTransformV2 ImageProjectiveTransformV3
    """
)
