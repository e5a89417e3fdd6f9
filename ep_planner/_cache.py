"""Where compiled kernels and prepared geometry are kept. All of it is disposable."""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from (ep_planner[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def cache_root() -> Path:
    """`$EP_PLANNER_CACHE` or the user's cache folder; a folder for this process alone if that is read-only."""
    user_caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("EP_PLANNER_CACHE") or Path(user_caches, "ep_planner"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        root = Path(tempfile.mkdtemp(prefix="ep_planner_"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


@cache
def source_key(module: str) -> str:
    """A hash of one of our modules and of all that it imports from the package, however indirectly.

    Numba checks only the file that defines a kernel, so an edited callee would live on inside its callers.
    """
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = _source(name)
            for origin, names in _IMPORT.findall(sources[name]):
                waiting += [origin, *(f"{origin}.{member}" for member in re.findall(r"\w+", names))]
    return hashlib.sha256("".join(sources[name] for name in sorted(sources)).encode()).hexdigest()[:16]


@cache
def cached_source(module: str) -> Path:
    """A copy of a module, filed under its `source_key`, so that every install of one source shares its kernels."""
    path = cache_root() / "kernels" / source_key(module) / f"{module}.py"
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, path.name)).write_text(_source(module), encoding="utf-8")
            os.utime(draft, (1, 1))  # numba would take a newer copy, from a process beside this one, for a changed one
            draft.replace(path)
    return path


@cache
def _source(module: str) -> str:
    """The text of a module; empty for a package, or for a name that is no module."""
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""
