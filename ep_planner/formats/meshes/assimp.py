"""Reading a mesh with Assimp. A damaged file can crash it or fill the memory, so it runs in a process of its own."""

import hashlib
import marshal
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from ep_planner._cache import read_entry, source_key, write_entry
from ep_planner._jit import Floats
from ep_planner.collision.shapes import refuse_too_many_triangles
from ep_planner.errors import ErrorCode, InputError

MOST_SECONDS = 120.0  # for one file


def read_with_assimp(content: bytes, extension: str) -> Floats:
    """The (n, 3, 3) corners of all the triangles in a file's scene, to single precision."""
    name = hashlib.sha256(repr((_reader(), extension)).encode() + content).hexdigest()
    if (parts := read_entry("meshes", name)) is None:
        write_entry("meshes", name, parts := _run_assimp(content, extension))
    return _placed(*marshal.loads(parts))


def _run_assimp(content: bytes, extension: str) -> bytes:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("assimp_process.py")), _library(), extension]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"Assimp has not read it in {MOST_SECONDS:g} s: simplify it, or convert it to STL") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"signal {-done.returncode}"
        raise InputError(f"Assimp fails on it ({cause}): export it again")
    return done.stdout


def _placed(meshes: list[tuple[bytes, bytes]], nodes: list[tuple[int, list[float], list[int]]]) -> Floats:
    """Assimp could apply the nodes' transforms itself, but it skips one that moves a part by less than 0.01."""
    parts = [
        np.frombuffer(vertices, np.float32).reshape(-1, 3)[np.frombuffer(triangles, np.uint32).reshape(-1, 3)]
        for vertices, triangles in meshes
    ]
    refuse_too_many_triangles(sum(len(parts[part]) for _, _, held in nodes for part in held))
    transforms, placed = [np.eye(4)], [np.empty((0, 3, 3))]
    for parent, T_parent_node, held in nodes:
        transforms.append(T_file_node := transforms[parent] @ np.reshape(T_parent_node, (4, 4)))
        for part in held:
            corners = parts[part] @ T_file_node[:3, :3].T + T_file_node[:3, 3]
            placed.append(corners[:, ::-1] if np.linalg.det(T_file_node[:3, :3]) < 0 else corners)
    return np.concatenate(placed)


@cache
def _reader() -> tuple[object, ...]:
    """All but the file that decides what the process gives, so that its result can be kept in the disk cache."""
    library, script = Path(_library()).stat(), source_key("ep_planner.formats.meshes.assimp_process")
    return library.st_size, library.st_mtime, script, sys.implementation.cache_tag


@cache
def _library() -> str:
    try:
        files = metadata.files("cmeel-assimp") or []
    except metadata.PackageNotFoundError:
        raise InputError("OBJ and DAE need Assimp: run `pip install cmeel-assimp`", ErrorCode.UNSUPPORTED) from None
    return next(str(file.locate()) for file in files if file.name in ("libassimp.so", "libassimp.dylib"))
