"""Wavefront OBJ."""

import codecs
import re

from ep_planner._jit import Floats
from ep_planner.collision.shapes import refuse_too_many_triangles
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.meshes.assimp import read_with_assimp

_COORDINATE = rb"\s+([-+]?)(?=\.?\d)(\d*(?:[.,]\d+|\.)?(?:e[-+]?\d+)?)"
_VERTEX = re.compile(rb"v%b%b%b(?:\s.*)?" % (3 * (_COORDINATE,)))
_FACE = re.compile(rb"fo?(?:\s+[-+]?\d{1,9}(?:/[-+\d/]*)?){2,}")
_INDEX = re.compile(rb"\s\+?(-?)0*(\d+)")
_KEYWORD = re.compile(rb"[a-z_]*")


def read_obj(content: bytes) -> Floats:
    """The (n, 3, 3) corners of the file's faces, triangulated.

    Assimp gets the vertices and faces alone, plainly written. It would pass over an indented line or a vertex that is
    written `.5`, and misread the index `01`.
    """
    statements, triangles = [], 0
    for line in _lines(content):
        keyword = _KEYWORD.findall(line)[0]
        if keyword == b"v":
            if not (vertex := _VERTEX.fullmatch(line)):
                raise InputError(f"{_shown(line)} is not a vertex of three finite numbers")
            statements.append(b"v %b0%b %b0%b %b0%b\n" % vertex.groups())
        elif keyword in (b"f", b"fo") and line != keyword:
            if not _FACE.fullmatch(line):
                raise InputError(f"{_shown(line)} is not a face: give the indices of its vertices")
            indices = _INDEX.findall(line)
            statements.append(b"%b %b\n" % (b"f" if indices[2:] else b"l", b" ".join(map(b"".join, indices))))
            triangles += len(indices) - 2
        elif keyword in (b"surf", b"call"):
            raise InputError(f"{_shown(line)} is not supported: export polygons, in one file", ErrorCode.UNSUPPORTED)
        elif line and not keyword:
            raise InputError(f"{_shown(line)} is not a statement of OBJ")
    refuse_too_many_triangles(triangles)
    if not triangles:
        raise InputError("it holds no triangles: it is cut short, or has only points and lines")
    if statements[-1].startswith(b"l") and not content[-1:].isspace():
        raise InputError("it is cut short, in the middle of a face")
    return read_with_assimp(b"# vertices and faces\n" + b"".join(statements), "obj")


def _lines(content: bytes) -> list[bytes]:
    """Without comments, and with continued lines joined."""
    text = b"\n".join(content.replace(codecs.BOM_UTF8, b"").rstrip(b"\0\x1a").lower().splitlines())
    if b"\0" in text:
        raise InputError("it is damaged, or is text in UTF-16: save it as ASCII or UTF-8")
    text = re.sub(rb"\\[ \t]*\n(?![ \t]*(?:v|f)\s)", b" ", re.sub(rb"#.*", b"", text))  # a path may end in a backslash
    return [line.strip() for line in text.split(b"\n")]


def _shown(line: bytes) -> str:
    return f"the line {line[:80].decode('latin-1')!r}"
