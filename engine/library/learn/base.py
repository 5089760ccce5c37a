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


def _load_csv(filename: str, skipped: int, types: tuple[Any, Any], column: int) -> Dataset:
    with open(filename, newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.reader(file) if "".join(row).strip()][skipped:]
    try:
        targets = [row.pop(column) for row in rows]
        if not all(rows):
            raise ValueError("a row has only one field, so perhaps the separator is not a comma")
        return Dataset(np.array(rows, types[1]), np.array(targets, types[0]))
    except (ValueError, IndexError) as error:
        raise ValueError(f"{filename} is not a table of the given types: {error}") from None


def load_csv_with_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _load_csv(filename, 1, (target_dtype, features_dtype), target_column)


def load_csv_without_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _load_csv(filename, 0, (target_dtype, features_dtype), target_column)
