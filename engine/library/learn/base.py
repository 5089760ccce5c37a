"""Containers and file loaders for small data sets. Nothing here ever downloads."""

from __future__ import annotations

import csv
import os
from typing import Any, NamedTuple

import numpy as np


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    """The path of a file that must be there already."""
    path = os.path.join(work_directory, filename)
    if not os.path.exists(path):
        raise FileNotFoundError(
            f"{path} is missing, and this engine never downloads. Get it from {source_url} and "
            f"put it in {os.path.abspath(work_directory)}."
        )
    return path


def _rows(filename: str) -> list[list[str]]:
    with open(filename, newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.reader(file) if any(row)]


def _dataset(rows: list[list[str]], target_dtype: Any, features_dtype: Any, column: int) -> Dataset:
    targets = [row.pop(column) for row in rows]
    return Dataset(np.array(rows, features_dtype), np.array(targets, target_dtype))


def load_csv_with_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _dataset(_rows(filename)[1:], target_dtype, features_dtype, target_column)


def load_csv_without_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _dataset(_rows(filename), target_dtype, features_dtype, target_column)
