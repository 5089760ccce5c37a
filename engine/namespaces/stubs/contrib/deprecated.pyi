# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.summaries import (audio_summary as audio_summary,
    histogram_summary as histogram_summary, image_summary as image_summary,
    merge_all as merge_all_summaries, merge as merge_summary, scalar_summary as scalar_summary)
__all__ = ["audio_summary", "histogram_summary", "image_summary", "merge_all_summaries",
    "merge_summary", "scalar_summary"]
