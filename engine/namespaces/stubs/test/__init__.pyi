# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.testing import (TestCase as TestCase, get_temp_dir as get_temp_dir,
    gpu_device_name as gpu_device_name, is_built_with_cuda as is_built_with_cuda,
    is_gpu_available as is_gpu_available, main as main)
__all__ = ["TestCase", "get_temp_dir", "gpu_device_name", "is_built_with_cuda", "is_gpu_available",
    "main"]
