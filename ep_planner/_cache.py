"""The disk cache of compiled kernels, parsed meshes and prepared geometry. All of it is disposable.

An entry is one file: a checksum, then the content. One that is damaged is never used, and is written anew. Its
modification time tells when it was last used.
"""

import contextlib
import hashlib
import io
import logging
import os
import re
import shutil
import time
import uuid
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(
    r"^[ \t]*(?:from (ep_planner[\w.]*) import (\([^)]*\)|.*)|import (ep_planner[\w.]*))", re.MULTILINE
)
_OWN_NAME = re.compile(r"[0-9a-f]{32}(\.tmp)?$")  # nothing else is ever removed from the user's folder
_CHECKSUM_BYTES = hashlib.sha256().digest_size
KEPT_VERSIONS = 3  # of one entry, so that a few installs can share a cache
KEPT_DAYS = 30  # for an entry that is not used
_FIRST_RELEASE_FOLDER = "kernels"
_log = logging.getLogger(__name__)


@cache
def cache_root() -> Path:
    """`$EP_PLANNER_CACHE`, or a folder among the user's caches."""
    user_caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("EP_PLANNER_CACHE") or Path(user_caches, "ep_planner")).absolute()


def read_entry(folder: str, name: str) -> bytes | None:
    """The content that `write_entry` stored, or None if it is missing or damaged."""
    path = cache_root() / folder / name
    if not os.path.lexists(path):
        return None
    try:
        with path.open("rb", buffering=0) if path.is_file() else io.BytesIO() as file:
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    except OSError as error:
        _log.warning("the cache file %s cannot be read (%s): rebuilding it", path, error.strerror)
        return None
    if checksum != _checksum(name, content):
        _log.warning("the cache file %s is damaged: rebuilding it", path)
        return None
    with contextlib.suppress(OSError):  # a read-only cache evicts nothing, so its times do not matter
        os.utime(path)
    return content


def write_entry(folder: str, name: str, *content: bytes | memoryview) -> None:
    """Store an entry, given in any parts, atomically. A full or read-only disk costs only a warning."""
    path = cache_root() / folder / name
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        if os.path.lexists(path.parent) and not path.parent.is_dir():
            _log.warning("the cache folder %s is damaged: rebuilding it", path.parent)
            path.parent.unlink(missing_ok=True)
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines((_checksum(name, *content), *content))
        draft.replace(path)
        _evict_unused(cache_root(), folder)
    except OSError as error:
        _warn_unwritable(error.strerror)
        with contextlib.suppress(OSError):  # it may never have been created
            draft.unlink()


def evict_versions(folder: str, stem: str) -> None:
    """Of the entries named `stem`-something, keep those that were used last."""
    for _, path in _by_last_use(cache_root() / folder, f"{stem}-")[:-KEPT_VERSIONS]:
        _evict(path)


@cache  # once in a process
def _evict_unused(root: Path, folder: str) -> None:
    for last_use, path in _by_last_use(root / folder, ""):
        if last_use < time.time() - KEPT_DAYS * 86400 and _OWN_NAME.search(path.name):
            _evict(path)
    for _, path in _by_last_use(root / _FIRST_RELEASE_FOLDER, ""):
        if any(path.glob("ep_planner.*.py")):
            shutil.rmtree(path, ignore_errors=True)


def _by_last_use(folder: Path, prefix: str) -> list[tuple[float, Path]]:
    found = []
    for name in os.listdir(folder) if folder.is_dir() else ():
        if name.startswith(prefix):
            with contextlib.suppress(FileNotFoundError):  # another process has evicted it
                found.append(((folder / name).stat().st_mtime, folder / name))
    return sorted(found)


def _evict(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        _log.info("the old cache file %s cannot be removed (%s)", path, error.strerror)


def _checksum(name: str, *content: bytes | memoryview) -> bytes:
    """Of the name too, so that one entry cannot pass for another."""
    checksum = hashlib.sha256(name.encode())
    for part in content:
        checksum.update(part)
    return checksum.digest()


@cache  # once for each cause
def _warn_unwritable(cause: str) -> None:
    _log.warning(
        "the cache folder %s cannot be written (%s), so the next start will be as slow as this one: "
        "set EP_PLANNER_CACHE to a folder that can",
        cache_root(),
        cause,
    )


@cache
def source_key(module: str) -> str:
    """A hash of one of our modules or sub-packages, and of all that it imports from the package, however indirectly."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = _source(name)
            for origin, members, whole in _IMPORT.findall(sources[name]):
                waiting += [origin or whole, *(f"{origin}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256("".join(sources[name] for name in sorted(sources)).encode()).hexdigest()[:16]


@cache
def _source(module: str) -> str:
    """The text of a module or of a sub-package's `__init__.py`; empty for a name that is neither."""
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if (path / "__init__.py").is_file() else path.with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""
