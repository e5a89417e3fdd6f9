"""Reading and writing whole files, and saying which one an error came from."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ep_planner.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def blame(where: FilePath) -> Iterator[None]:
    """Put a file or a field in front of the message of any `InputError` raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(where)}: {error}", error.code) from error.__cause__


def read_bytes(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file ({error.strerror})") from error


def write_atomically(path: FilePath, content: bytes) -> None:
    """Replace a file in one step, so that a reader sees the old content or the new. A device or pipe is written to."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)
            return
        target = target.resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot write the file ({error.strerror})") from error
