"""Reading and writing whole files, and saying which one an error came from."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ep_planner.errors import InputError

FilePath = str | os.PathLike[str]
MOST_BYTES = 256 << 20  # in any one file


@contextmanager
def blame(where: FilePath) -> Iterator[None]:
    """Put a file or a field in front of the message of any `InputError` raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(where)}: {error}", error.code) from error.__cause__


def read_bytes(path: FilePath) -> bytes:
    try:
        with open(path, "rb") as file:
            refuse_oversize(os.fstat(file.fileno()).st_size)
            content = file.read(MOST_BYTES + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"cannot read the file ({error.strerror})") from error
    refuse_oversize(len(content))
    return content


def refuse_oversize(size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise InputError(f"it holds {size:,} bytes, and the limit is {most >> 20} MiB: simplify or crop its content")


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
