"""Checks on the kinds of a user's arguments, and the limit on a run's size."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ep_planner.errors import InputError

MOST_NUMBERS = 50_000_000  # in the configurations of one run, or in one side of a band

_Kind = TypeVar("_Kind")


def of_type(value: Any, kind: type[_Kind], name: str) -> _Kind:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def by_name(value: Mapping[str, _Kind] | None, name: str) -> dict[str, _Kind]:
    """A copy; None is empty."""
    if not isinstance(value, Mapping | None):
        raise InputError(f"{name} must be a mapping from names, such as a dict, not {type(value).__name__}")
    return dict(value or {})


def joint_list(joints: Iterable[str], owner: str) -> list[str]:
    names = list(joints) if isinstance(joints, Iterable) and not isinstance(joints, str) else []
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"{owner} needs a list of joints, each named once, not {joints!r}")
    return names
