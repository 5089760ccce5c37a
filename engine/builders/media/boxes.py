"""Bounding boxes: cropping to them, choosing among them, drawing them."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from engine.builders.base import Operand, add_op, apply, name_scope, renamed
from engine.builders.random import seed_attrs
from engine.core.operation import Tensor


def crop_and_resize(
    image: Operand,
    boxes: Operand,
    box_ind: Operand = None,
    crop_size: Operand = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Operand = None,
) -> Tensor:
    box_ind = renamed("box_indices", box_indices, "box_ind", box_ind)
    attrs = {"method": method, "extrapolation_value": extrapolation_value}
    return apply("CropAndResize", image, boxes, box_ind, crop_size, name=name, **attrs)


def extract_glimpse(
    input: Operand,
    size: Operand,
    offsets: Operand,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    attrs = {"centered": centered, "normalized": normalized, "uniform_noise": uniform_noise}
    return apply("ExtractGlimpse", input, size, offsets, name=name, **attrs)


def non_max_suppression(
    boxes: Operand,
    scores: Operand,
    max_output_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -inf,
    name: str | None = None,
) -> Tensor:
    """Pick boxes by falling score, skipping any that overlap a pick by over `iou_threshold`.

    `boxes` is [n, 4], as (y1, x1, y2, x2), and `scores` is [n]. Returns int32 indices.
    """
    with name_scope(name, "non_max_suppression", [boxes, scores]):
        limits = (max_output_size, iou_threshold, score_threshold)
        return apply("NonMaxSuppressionV3", boxes, scores, *limits)


def non_max_suppression_padded(
    boxes: Operand,
    scores: Operand,
    max_output_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    with name_scope(name, "non_max_suppression_padded", [boxes, scores]):
        inputs = (boxes, scores, max_output_size, iou_threshold, score_threshold)
        op = add_op("NonMaxSuppressionV4", *inputs, pad_to_max_output_size=pad_to_max_output_size)
        return op.values()


def non_max_suppression_with_scores(
    boxes: Operand,
    scores: Operand,
    max_output_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -inf,
    soft_nms_sigma: Operand = 0.0,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    with name_scope(name, "non_max_suppression_with_scores", [boxes, scores]):
        limits = (max_output_size, iou_threshold, score_threshold, soft_nms_sigma)
        return add_op("NonMaxSuppressionV5", boxes, scores, *limits).values()[:2]


def non_max_suppression_overlaps(
    overlaps: Operand,
    scores: Operand,
    max_output_size: Operand,
    overlap_threshold: Operand = 0.5,
    score_threshold: Operand = -inf,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "non_max_suppression_overlaps", [overlaps, scores]):
        limits = (max_output_size, overlap_threshold, score_threshold)
        return apply("NonMaxSuppressionWithOverlaps", overlaps, scores, *limits)


class CombinedNonMaxSuppression(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def combined_non_max_suppression(
    boxes: Operand,
    scores: Operand,
    max_output_size_per_class: Operand,
    max_total_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> CombinedNonMaxSuppression:
    with name_scope(name, "combined_non_max_suppression", [boxes, scores]):
        limits = (max_output_size_per_class, max_total_size, iou_threshold, score_threshold)
        op = add_op(
            "CombinedNonMaxSuppression",
            boxes,
            scores,
            *limits,
            pad_per_class=pad_per_class,
            clip_boxes=clip_boxes,
        )
        return CombinedNonMaxSuppression(*op.outputs)


def draw_bounding_boxes(
    images: Operand, boxes: Operand, name: str | None = None, colors: Operand = None
) -> Tensor:
    if colors is None:
        return apply("DrawBoundingBoxes", images, boxes, name=name)
    return apply("DrawBoundingBoxesV2", images, boxes, colors, name=name)


class SampleDistortedBoundingBox(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


def sample_distorted_bounding_box(
    image_size: Operand,
    bounding_boxes: Operand,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Operand = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampleDistortedBoundingBox:
    ranges = {"aspect_ratio_range": aspect_ratio_range, "area_range": area_range}
    attrs = {key: list(map(float, ends)) for key, ends in ranges.items() if ends is not None}
    seeds = {"seed": seed, "seed2": seed2} if seed or seed2 else seed_attrs(None)
    with name_scope(name, "sample_distorted_bounding_box", [image_size, bounding_boxes]):
        op = add_op(
            "SampleDistortedBoundingBoxV2",
            image_size,
            bounding_boxes,
            min_object_covered,
            name=None,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
            **attrs,
            **seeds,
        )
        return SampleDistortedBoundingBox(*op.outputs)
