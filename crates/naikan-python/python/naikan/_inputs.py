"""Turns what people pass into the plain values that the compiled module takes."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


def as_numbers(value: Any) -> NDArray[np.float64]:
    """A row-major array of doubles."""
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        # NumPy has no bf16.
        value = value.double() if value.is_floating_point() else value
    if np.ma.is_masked(value):
        raise TypeError("numbers are needed, and this array has masked entries")
    array = np.asarray(value)
    if array.dtype.kind == "O" and array.ndim == 1 and any(np.ndim(entry) for entry in array):
        # A table's column of vectors.
        return np.stack([as_numbers(entry) for entry in array])
    if array.dtype.kind == "O":
        for entry in array.flat:
            if not isinstance(entry, (numbers.Real, np.bool_)):
                raise TypeError(f"numbers are needed, not {entry!r:.40}")
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"real numbers are needed, not {value!r:.40}")
    return np.asarray(array, dtype=np.float64, order="C")


def as_list(value: Any, what: str) -> list[Any]:
    """The items of a list, an array or a column. A text or another single value is one item."""
    kind = type(value).__name__
    # A loop over one of these would give keys or rows, or another order in each run.
    if isinstance(value, (Mapping, Set, bytes, os.PathLike)):
        raise TypeError(f"{what} must be a list or one column of a table, not a {kind}")
    if getattr(value, "ndim", 1) > 1 or hasattr(value, "columns"):
        raise TypeError(f"{what} must be a list or one column of a table, not a whole {kind}")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, (float, np.floating)) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def spelling(value: Any) -> str:
    """A label as a file would have it. A whole number has its shortest form."""
    is_float = isinstance(value, (float, np.floating))
    if is_float and float(value).is_integer():
        return str(int(value))
    return str(float(value) if is_float else value)


def as_labels(value: Any, what: str) -> tuple[list[str], dict[str, Any], bool]:
    """Each label as text, the label that each text stands for, and whether they must be classes."""
    texts = []
    originals: dict[str, Any] = {}
    for row, label in enumerate(as_list(value, what)):
        if is_missing(label):
            raise ValueError(f"{what}[{row}] is missing")
        if not isinstance(label, (str, numbers.Real, np.bool_)):
            raise TypeError(f"{what}[{row}] must be a text or a number, not {label!r:.40}")
        text = spelling(label)
        first = originals.setdefault(text, label)
        if first != label:
            raise ValueError(f"{what} has both {first!r} and {label!r}; use one type")
        texts.append(text)
    is_categorical = hasattr(getattr(value, "dtype", None), "categories")
    has_texts = any(isinstance(label, str) for label in originals.values())
    return texts, originals, is_categorical or has_texts


def labels_of(texts: list[str], originals: dict[str, Any]) -> NDArray[Any]:
    """The reverse of `as_labels`."""
    labels = [originals.get(text, text) for text in texts]
    # NumPy would make texts of numbers that stand among texts.
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if is_mixed else None)


def labels_in_a_file(texts: list[str]) -> dict[str, Any]:
    """What each text stands for: whole numbers or booleans if all are, as pandas reads a column."""
    if all(re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts):
        return {text: int(text) for text in texts}
    if set(texts) <= {"False", "True"}:
        return {text: text == "True" for text in texts}
    return {}
