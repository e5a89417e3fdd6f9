"""STL, binary or ASCII."""

import codecs
import io
import re

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import refuse_too_many_triangles
from ep_planner.errors import InputError

_HEADER_BYTES, _TRIANGLE_BYTES = 84, 50
_SOLID_LINE = re.compile(rb"(?:end ?)?solid.*")
_VERTEX = rb"vertex(?:[ \t]+[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)){3}\s+"
_FACET = re.compile(rb"facet.*\s+outer\s+loop\s+((?:%b){3})end ?loop\s+end ?facet" % _VERTEX)


def read_stl(content: bytes) -> Floats:
    """The (n, 3, 3) corners of the file's triangles."""
    import trimesh

    # A binary file may begin with "solid" too, but its count of triangles holds a zero byte, which no text does.
    whole = _whole_binary(content) if b"\0" in content[:_HEADER_BYTES] else _whole_text(content)
    loaded = trimesh.exchange.stl.load_stl(io.BytesIO(whole))
    return np.asarray(loaded.get("vertices", ()), float).reshape(-1, 3, 3)


def _whole_binary(content: bytes) -> bytes:
    """The file without its padding, if it holds just the triangles that its header counts."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"s\0o\0l\0i\0d" in content[:20].lower():
        raise InputError("it is text in UTF-16: save it as ASCII or UTF-8")
    counted = int.from_bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    held = max(len(content) - _HEADER_BYTES, 0) // _TRIANGLE_BYTES
    end = _HEADER_BYTES + counted * _TRIANGLE_BYTES
    if len(content) < end:
        raise InputError(
            f"it is cut short, or is no STL: its header counts {counted:,} triangles, and it holds {held:,}"
        )
    if held > counted and content[end:].strip(b"\0\x1a \r\n"):
        raise InputError(f"its header counts {counted:,} triangles, and it holds {held:,}: export it again")
    refuse_too_many_triangles(counted)
    return content[:end]


def _whole_text(content: bytes) -> bytes:
    """The facets of all the file's solids as one solid, if nothing else stands between them."""
    text = content.removeprefix(codecs.BOM_UTF8).lower().replace(b"\r", b"\n").strip(b"\0\x1a \t\n")
    if not text.startswith(b"solid"):
        raise InputError("it holds no triangles: it is neither a binary STL, nor text that begins with 'solid'")
    if not re.search(rb"end ?solid", text.rpartition(b"\n")[2]):
        raise InputError("it is cut short: its last line is not 'endsolid'")
    refuse_too_many_triangles(text.count(b"endloop"))
    parts = _FACET.split(_SOLID_LINE.sub(b"", text))
    if unread := b"".join(parts[::2]).split():
        raise InputError(f"{b' '.join(unread[:16]).decode('latin-1')[:120]!r} is not a facet of three vertices")
    return b"solid\n%bendsolid\n" % b"".join(parts[1::2])
