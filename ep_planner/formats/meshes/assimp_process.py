"""The program that `assimp.py` runs: a mesh file comes on standard input, and its scene leaves, marshalled.

Its arguments are the path of libassimp and the file's extension. It imports nothing of ours, so as to start quickly.
"""

import ctypes
import marshal
import resource
import sys
from ctypes import POINTER, c_char, c_char_p, c_float, c_int, c_uint, c_void_p

MOST_MEMORY = 6 << 30  # bytes
_TRIANGULATE, _VALIDATE, _SORT_BY_PRIMITIVE = 0x8, 0x400, 0x8000  # of aiPostProcessSteps
_POINTS_AND_LINES = 0x3  # of aiPrimitiveType
_PROPERTIES = {
    b"IMPORT_COLLADA_IGNORE_UP_DIRECTION": 1,
    b"IMPORT_NO_SKELETON_MESHES": 1,  # else a scene with no geometry is given some
    b"PP_SBP_REMOVE": _POINTS_AND_LINES,
}


# The first fields of Assimp 6's structures.
class _AiMesh(ctypes.Structure):
    _fields_ = (
        ("primitive_types", c_uint),
        ("vertex_count", c_uint),
        ("face_count", c_uint),
        ("vertices", c_void_p),
        ("normals_colours_and_texture_coordinates", c_void_p * 19),
        ("texture_dimensions", c_uint * 8),
        ("faces", POINTER(c_void_p)),  # two words each: a count, and the address of the indices
    )


class _Node(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 1028),
        ("T_parent_node", c_float * 16),
        ("parent", c_void_p),
        ("child_count", c_uint),
        ("children", POINTER(c_void_p)),
        ("mesh_count", c_uint),
        ("meshes", POINTER(c_uint)),
    )


class _AiScene(ctypes.Structure):
    _fields_ = (("flags", c_uint), ("root", c_void_p), ("mesh_count", c_uint), ("meshes", POINTER(POINTER(_AiMesh))))


def _arrays(mesh: _AiMesh) -> tuple[bytes, bytes]:
    """The vertices as float32 and the triangles as uint32, each 12 bytes."""
    triangles = b"".join(ctypes.string_at(address, 12) for address in mesh.faces[1 : 2 * mesh.face_count : 2])
    return ctypes.string_at(mesh.vertices, 12 * mesh.vertex_count), triangles


def _nodes(scene: _AiScene) -> list[tuple[int, list[float], list[int]]]:
    """Parents first: each node's parent (0 for none, so counted from 1), its (4, 4) transform and its meshes."""
    waiting, nodes = [(0, scene.root)], []
    for parent, address in waiting:
        node = _Node.from_address(address)
        nodes.append((parent, node.T_parent_node[:], node.meshes[: node.mesh_count]))
        waiting.extend((len(nodes), child) for child in node.children[: node.child_count])
    return nodes


def _import(library: str, extension: str, content: bytes) -> _AiScene:
    assimp = ctypes.CDLL(library)
    assimp.aiCreatePropertyStore.restype = assimp.aiImportFileFromMemoryWithProperties.restype = c_void_p
    assimp.aiGetErrorString.restype = c_char_p
    properties = c_void_p(assimp.aiCreatePropertyStore())
    for name, value in _PROPERTIES.items():
        assimp.aiSetImportPropertyInteger(properties, name, c_int(value))
    steps = c_uint(_TRIANGULATE | _VALIDATE | _SORT_BY_PRIMITIVE)
    scene = assimp.aiImportFileFromMemoryWithProperties(content, len(content), steps, extension.encode(), properties)
    if not scene:
        sys.exit(" ".join(assimp.aiGetErrorString().decode(errors="replace").split()))
    return _AiScene.from_address(scene)


if __name__ == "__main__":
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    imported = _import(sys.argv[1], sys.argv[2], sys.stdin.buffer.read())
    meshes = [_arrays(mesh.contents) for mesh in imported.meshes[: imported.mesh_count]]
    sys.stdout.buffer.write(marshal.dumps((meshes, _nodes(imported))))
