"""The time that goes to compiling and loading kernels, and a progress bar on standard error while it is long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ep_planner._jit.kernel_cache import call_tree

PATIENCE = 3.0  # s of compiling before the bar appears
BAR_WIDTH = 30
LOG_INTERVAL = 10.0  # s between lines, where standard error is no terminal


class CompileProgress:
    """Numba's compiler lock guards it.

    Attributes:
        expected: kernels that will probably be needed too, so that the bar can count them from the start.
    """

    def __init__(self) -> None:
        self.expected: tuple[Callable[..., Any], ...] = ()
        self._total: set[Any] = set()
        self._done: set[Any] = set()
        self._clock: tuple[float, float | None] = 0.0, None  # seconds spent before, and when the present wait began
        self._shown = 0.0  # at so many seconds
        self._is_on_screen = False

    @property
    def seconds(self) -> float:
        spent, began = self._clock
        return spent if began is None else spent + time.monotonic() - began

    @contextmanager
    def waiting_for(self, function: Callable[..., Any]) -> Iterator[None]:
        """Around the compiling or loading of a kernel that Python calls."""
        self._clock = self.seconds, time.monotonic()
        self._total.update(call_tree(function))
        try:
            yield
        finally:
            self._done.update(call_tree(function))
            self._clock = self.seconds, None
            if self._is_on_screen:
                self._is_on_screen = False
                print("\r\033[K", end="", file=sys.stderr, flush=True)

    def compiled(self, function: Callable[..., Any]) -> None:
        """Count a callee that the cache did not have."""
        self._done.add(function)
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        if self.seconds < PATIENCE or (not is_terminal and self._shown and self.seconds < self._shown + LOG_INTERVAL):
            return
        total = self._total.union(self._done, *(call_tree(getattr(root, "py_func", root)) for root in self.expected))
        bar = "#" * (BAR_WIDTH * len(self._done) // len(total))
        line = f"ep_planner: compiling, once [{bar:-<{BAR_WIDTH}}] {len(self._done)}/{len(total)} {self.seconds:.0f} s"
        print("\r" * is_terminal + line, end="" if is_terminal else "\n", file=sys.stderr, flush=True)
        self._shown, self._is_on_screen = self.seconds, is_terminal


COMPILING = CompileProgress()
