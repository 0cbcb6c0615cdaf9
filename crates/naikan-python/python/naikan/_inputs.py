"""Turns what people pass into the plain values that the compiled module takes."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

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


def as_labels(value: Any, what: str) -> tuple[list[str], dict[str, Any]]:
    """Each label as text, and the label that each text stands for."""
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
    return texts, originals


def labels_of(texts: list[str], originals: dict[str, Any]) -> NDArray[Any]:
    """The reverse of `as_labels`."""
    labels = [originals.get(text, text) for text in texts]
    # NumPy would make texts of numbers that stand among texts.
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if is_mixed else None)


class Column(NamedTuple):
    """A column of a mixed model's data. An empty cell is missing."""

    cells: list[str]
    # Only for a factor that its cells alone would not show to be one, or not in this order.
    levels: list[str] | None


def level(value: Any) -> str:
    """A cell as R would show it."""
    if is_missing(value):
        return ""
    return str(value).upper() if isinstance(value, (bool, np.bool_)) else spelling(value)


def is_a_number_in_quotes(value: Any) -> bool:
    try:
        return isinstance(value, str) and math.isfinite(float(value))
    except ValueError:
        return False


def column_names(data: Any) -> list[str]:
    if not hasattr(data, "columns") and not isinstance(data, Mapping):
        kind = type(data).__name__
        raise TypeError(f"the data must be a data frame or a dict of columns, not a {kind}")
    return [str(name) for name in getattr(data, "columns", data)]


def as_column(data: Any, name: str) -> Column:
    column = data[name]
    values = as_list(column, f"the column `{name}`")
    cells = [level(value) for value in values]
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    if categories is not None:
        return Column(cells, [level(category) for category in categories])
    if all(is_a_number_in_quotes(value) for value in values if not is_missing(value)):
        return Column(cells, sorted(set(cells) - {""}))
    return Column(cells, None)
