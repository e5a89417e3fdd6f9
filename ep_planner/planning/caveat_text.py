"""The wording of one caveat."""

from collections.abc import Iterable

MOST_NAMES = 6  # in one caveat; the rest are counted


def caveat(sentence: str, names: Iterable[str]) -> tuple[str, ...]:
    """The sentence and what it applies to, or nothing if there are no names."""
    distinct = list(dict.fromkeys(names))
    more = f", and {len(distinct) - MOST_NAMES} more" if len(distinct) > MOST_NAMES else ""
    return (f"{sentence}: {', '.join(distinct[:MOST_NAMES])}{more}",) if distinct else ()
