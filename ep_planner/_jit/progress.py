"""The time that goes to compiling and loading kernels, and a progress bar on standard error while it is long."""

import gc
import importlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from ep_planner._jit.kernel_cache import call_tree

PATIENCE = 3.0  # s of compiling before the bar appears
LONG_WAIT = 2.0  # s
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
    def waiting(self) -> Iterator[None]:
        """The garbage collector rests meanwhile: it would take a tenth of the time, and find little."""
        with global_compiler_lock:
            self._clock, was_collecting = (self.seconds, time.monotonic()), gc.isenabled()
            gc.disable()
            try:
                yield
            finally:
                if was_collecting and self.seconds > self._clock[0] + LONG_WAIT:
                    gc.collect()  # now, and not within some request's time limit
                self._clock = self.seconds, None
                if was_collecting:
                    gc.enable()

    @contextmanager
    def waiting_for(self, function: Callable[..., Any]) -> Iterator[None]:
        """Around the compiling or loading of a kernel that Python calls."""
        with self.waiting():
            self._total.update(call_tree(function))
            yield
            self._done.update(call_tree(function))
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


@cache
def import_late(module: str) -> Any:
    """A library that is slow to import and that few requests need. Like a kernel, it loads outside their time limit."""
    with COMPILING.waiting():
        return importlib.import_module(module)
