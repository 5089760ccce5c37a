# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.contrib_image import (angles_to_projective_transforms as angles_to_projective_transforms,
    rotate as rotate, transform as transform, translate as translate)
__all__ = ["angles_to_projective_transforms", "rotate", "transform", "translate"]
