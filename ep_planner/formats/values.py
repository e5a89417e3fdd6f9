"""Numbers and names as people write them, in any file format."""

import math
import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from ep_planner.errors import InputError

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 80, 2
shown = _SHORT.repr


def finite_number(value: Any, what: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} is {shown(value)}: give a finite number in SI units, such as 0.25 or 1e-3")
    return number


def resembled(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one may be a misspelling of."""
    return next(iter(get_close_matches(name.lower(), list(known), n=1, cutoff=0.75)), None)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name."""
    names = list(known)
    likely = resembled(name, names)
    return f"did you mean {likely!r}?" if likely else f"use one of {', '.join(names)}"
