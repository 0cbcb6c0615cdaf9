"""Reads a mixed model's data. A column's type decides whether it is a factor, as it does in R."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._inputs import as_list, is_missing, spelling


class Column(NamedTuple):
    # An empty one is missing.
    cells: list[str]
    # Those of a factor, in their order.
    levels: list[str] | None = None
    caution: str | None = None


def column_names(data: Any) -> list[str]:
    if not hasattr(data, "columns") and not isinstance(data, Mapping):
        kind = type(data).__name__
        raise TypeError(f"the data must be a data frame or a dict of columns, not a {kind}")
    return [str(name) for name in getattr(data, "columns", data)]


def check_alignment(data: Any, names: list[str]) -> None:
    """Rows are joined by position, so a dict's columns must have the same rows in one order."""
    lengths = {name: len(as_list(data[name], f"the column `{name}`")) for name in names}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns differ in length: {lengths}")
    indexed = [name for name in names if hasattr(getattr(data[name], "index", None), "equals")]
    for name in indexed[1:]:
        if not data[name].index.equals(data[indexed[0]].index):
            raise ValueError(
                f"the columns `{indexed[0]}` and `{name}` have different indexes; "
                "`pandas.DataFrame` aligns them"
            )


def level(value: Any) -> str:
    """A cell as R would show it."""
    if is_missing(value):
        return ""
    return str(value).upper() if isinstance(value, (bool, np.bool_)) else spelling(value)


def as_column(data: Any, name: str) -> Column:
    column = data[name]
    values = as_list(column, f"the column `{name}`")
    cells = [level(value) for value in values]
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    if categories is not None:
        return Column(cells, [level(category) for category in categories])

    present = [value for value, cell in zip(values, cells, strict=True) if cell]
    if all(isinstance(value, (numbers.Real, np.bool_)) for value in present):
        return Column(cells)
    if not all(isinstance(value, str) for value in present):
        kinds = " and ".join(sorted({type(value).__name__ for value in present}))
        raise TypeError(
            f"the column `{name}` holds {kinds}; make it numbers, texts or a categorical"
        )
    refuse_words_among_numbers(name, present)
    levels = sorted(set(present), key=lambda text: (text.lower(), text))
    return Column(cells, levels, caution_of_twins(name, levels))


def is_a_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def refuse_words_among_numbers(name: str, texts: list[str]) -> None:
    """One mark of a gap, such as a full stop, makes pandas read a whole column as texts."""
    words = [text for text in texts if not is_a_number(text)]
    if 0 < len(words) < len(texts) / 2:
        raise ValueError(
            f"the column `{name}` has texts that are mostly numbers, and {words[0]!r}; "
            "make it numbers, or a categorical if it is a factor"
        )


def caution_of_twins(name: str, levels: list[str]) -> str | None:
    first_spellings: dict[str, str] = {}
    for text in levels:
        first = first_spellings.setdefault(text.strip().lower(), text)
        if first != text:
            return (
                f"{first!r} and {text!r} are two levels of `{name}`; "
                "if that is meant, make the column a categorical"
            )
    return None
