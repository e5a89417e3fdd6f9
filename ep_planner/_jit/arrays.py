"""Filling arrays within kernels, where numpy's own assignment would count references or allocate."""

from ep_planner._jit import Floats, inline


@inline
def clear(array: Floats) -> None:
    for i in range(array.size):
        array.flat[i] = 0.0


@inline
def copy(source: Floats, target: Floats) -> None:
    """All of `source`, to the beginning of `target`."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]
