"""When two values are the same, though one has a list where the other has a tuple, or a mesh that was loaded again."""

import numbers
from collections.abc import Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

_SMALL = 64  # numbers in an array that is compared with a list or a tuple


def plain_form(value: Any) -> Any:
    """Built-in values that `==` compares by content.

    A dataclass with fields that can be written in several ways gives their full form by a method `_completed`.
    """
    if is_dataclass(value):
        members = {item.name: getattr(value, item.name) for item in fields(value) if item.init}
        members |= value._completed() if hasattr(value, "_completed") else {}
        return type(value), {name: plain_form(member) for name, member in members.items()}
    if isinstance(value, np.ndarray):
        return plain_form(value.tolist()) if value.size <= _SMALL else _large(value)
    if isinstance(value, Mapping):
        return {key: plain_form(member) for key, member in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        items = [plain_form(item) for item in value]
        rows = items if items and all(isinstance(item, list) for item in items) else [items]
        is_table = len({len(row) for row in rows}) == 1 and all(isinstance(x, numbers.Real) for r in rows for x in r)
        return _large(np.array(items)) if is_table and len(rows) * len(rows[0]) > _SMALL else items
    return frozenset(value) if isinstance(value, Set) else value


def _large(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    return array.shape, (array + 0.0).astype(float).tobytes()  # adding zero makes -0.0 equal to 0.0 as bytes
