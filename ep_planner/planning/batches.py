"""Planning many requests on any `concurrent.futures` executor, in chunks."""

import hashlib
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error
from ep_planner.planning.request import Request
from ep_planner.trajectory.trajectory import Trajectory

LEAST_CHUNKS = 256  # that a batch is cut into where it can be, so that no worker idles for long at its end
CHUNKS_PER_THREAD = 32  # likewise, where the workers are known: the end of each chunk takes the GIL from them
LARGEST_CHUNK = 128  # requests
MOST_PENDING = 1024  # chunks that are submitted and not yet done
PENDING_BYTES = 1 << 28  # that those may hold of the planner and the shared scene, of which each has a copy
LEAST_PENDING = 16
KEPT = 4  # planners and shared scenes that a worker keeps unpickled

Result = Trajectory | Error


class Plans(Protocol):
    def plan(self, request: Request, scene: Scene | None) -> Trajectory: ...


class _Shared:
    """A value that every chunk needs. It is pickled once, and each process unpickles and prepares it once."""

    _kept: "OrderedDict[bytes, Any]" = OrderedDict()  # noqa: RUF012
    _lock = threading.Lock()

    def __init__(self, value: object) -> None:
        self.pickled = pickle.dumps(value)
        self._digest = hashlib.sha256(self.pickled).digest()

    def value(self) -> Any:
        with self._lock:
            if self._digest not in self._kept:
                self._kept[self._digest] = pickle.loads(self.pickled)
            self._kept.move_to_end(self._digest)
            if len(self._kept) > KEPT:
                self._kept.popitem(last=False)
            return self._kept[self._digest]


class _Chunk:
    """One task. It is opaque, as Dask would look into every element of a list."""

    def __init__(
        self, planner: Plans | _Shared, requests: Sequence[Request], scenes: Sequence[Scene | None] | _Shared
    ) -> None:
        self.planner, self.requests, self.scenes = planner, requests, scenes


def plan_batch(
    planner: Plans,
    requests: Sequence[Request],
    scenes: Sequence[Scene | None],
    executor: Executor,
    progress: Callable[[int, int], object] | None,
    least_chunks: int = LEAST_CHUNKS,
) -> list[Result]:
    """In the order of the requests. If anything but an `Error` is raised, the chunks that wait are cancelled."""
    count = len(requests)
    size = min(max(count // least_chunks, 1), LARGEST_CHUNK)
    sent_planner: Plans | _Shared = planner
    sent_scene, window = None, MOST_PENDING
    if count and not isinstance(executor, ThreadPoolExecutor):
        sent_planner = _Shared(planner)
        sent_scene = _Shared(scenes[0]) if all(scene is scenes[0] for scene in scenes) else None
        each = len(sent_planner.pickled) + (len(sent_scene.pickled) if sent_scene else 0)
        window = min(max(PENDING_BYTES // each, LEAST_PENDING), MOST_PENDING)

    results: list[Any] = [None] * count
    firsts, done = iter(range(0, count, size)), 0
    pending: dict[Future[list[Result]], int] = {}
    ended: SimpleQueue[Future[list[Result]]] = SimpleQueue()
    try:
        while done < count:
            for first in islice(firsts, window - len(pending)):
                part = range(first, min(first + size, count))
                chunk = _Chunk(sent_planner, [requests[i] for i in part], sent_scene or [scenes[i] for i in part])
                pending[future := executor.submit(_plan_chunk, chunk)] = first
                future.add_done_callback(ended.put)
            future = ended.get()
            first, planned = pending.pop(future), future.result()
            results[first : first + len(planned)] = planned
            done += len(planned)
            if progress:
                progress(done, count)
    finally:
        for future in pending:
            future.cancel()
    return results


def _plan_chunk(chunk: _Chunk) -> list[Result]:
    planner = chunk.planner.value() if isinstance(chunk.planner, _Shared) else chunk.planner
    scenes = [chunk.scenes.value()] * len(chunk.requests) if isinstance(chunk.scenes, _Shared) else chunk.scenes
    return [_attempt(planner, request, scene) for request, scene in zip(chunk.requests, scenes, strict=True)]


def _attempt(planner: Plans, request: Request, scene: Scene | None) -> Result:
    try:
        return planner.plan(request, scene)
    except Error as error:
        error.__context__ = None  # a traceback would keep the whole search in memory
        return error.with_traceback(None)
