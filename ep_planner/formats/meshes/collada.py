"""COLLADA (DAE). Its unit and node transforms apply, and its up axis does not, as in rviz."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ep_planner._jit import Floats
from ep_planner.collision.shapes import refuse_too_many_triangles
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.meshes.assimp import read_with_assimp
from ep_planner.formats.values import finite_number, shown
from ep_planner.formats.xml_text import parse_xml

_GEOMETRY = ("asset", "library_geometries", "library_controllers", "library_nodes", "library_visual_scenes", "scene")
_TARGETS = {
    "instance_visual_scene": "visual_scene",
    "instance_node": "node",
    "instance_geometry": "geometry",
    "instance_controller": "controller",
}
_SURFACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
_UNSUPPORTED = ("skew", "ph", "brep", "convex_mesh")  # a shear, a polygon with holes, and solids with no polygons
_TRANSFORM_LENGTHS = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3, "lookat": 9}
_NO_INDEX = re.compile(r"(?<!\S)(?!(?:\d{1,9}|-1)(?!\S))\S+", re.ASCII)  # -1 marks a missing texture coordinate
_MOST_NESTED = 200  # nodes and instances


def read_collada(content: bytes) -> Floats:
    """The (n, 3, 3) corners of the scene's polygons, triangulated, in metres."""
    document = parse_xml(content)
    for element in document.iter():
        element.tag = element.tag.rpartition(":")[2]
    if document.tag != "COLLADA" or (scene := document.find("scene")) is None:
        raise InputError("it holds no triangles: there is no <scene> under <COLLADA>")
    document[:] = [library for library in document if library.tag in _GEOMETRY]  # a broken texture does not matter
    for unit in document.findall("asset/unit"):
        if finite_number(unit.get("meter", "1").replace(",", "."), "<unit meter>") <= 0:
            raise InputError(f"<unit meter> is {unit.get('meter')}: give the unit's length in metres")
    if not (primitives := _SceneGraph(document).primitives(scene)):
        raise InputError("its scene holds no triangles or polygons")
    refuse_too_many_triangles(primitives)
    for fans in list(document.iter("trifans")):
        _split_fans(fans)
    return read_with_assimp(ElementTree.tostring(document), "dae")


class _SceneGraph:
    """Follows the scene's references, and refuses whatever Assimp would pass over."""

    def __init__(self, document: Element) -> None:
        self._by_url: dict[tuple[str, str], list[Element]] = {}
        for element in document.iterfind(".//*[@id]"):
            self._by_url.setdefault((element.tag, f"#{element.get('id')}"), []).append(element)
        self._counts: dict[Element, int] = {}

    def primitives(self, element: Element, depth: int = 0) -> int:
        """How many triangles, polygons, strips and fans an element places in the scene."""
        if depth > _MOST_NESTED:
            raise InputError(f"a node is an instance of itself, or nodes are nested more than {_MOST_NESTED} deep")
        if element not in self._counts:
            self._check(element)
            own = _count(element) if element.tag in _SURFACES else 0
            self._counts[element] = own + sum(self.primitives(part, depth + 1) for part in self._parts(element))
        return self._counts[element]

    def _parts(self, element: Element) -> list[Element]:
        if element.tag in _TARGETS:
            return [self._find(_TARGETS[element.tag], element.get("url", ""))]
        if element.tag in ("skin", "morph"):
            return [self._find("geometry", element.get("source", ""))]
        return [child for child in element if child.tag != "extra"]

    def _find(self, tag: str, url: str) -> Element:
        found = self._by_url.get((tag, url), [])
        if len(found) != 1:
            raise InputError(f"it uses the <{tag}> {shown(url)}, and holds {len(found)} of that id: export it again")
        return found[0]

    def _check(self, element: Element) -> None:
        tag, text = element.tag, element.text or ""
        if tag in _UNSUPPORTED:
            raise InputError(f"<{tag}> is not supported: export triangles, placed by matrices", ErrorCode.UNSUPPORTED)
        if tag in ("p", "vcount") and (stray := _NO_INDEX.search(text)):
            raise InputError(f"<{tag}> holds {shown(stray[0])}, which is no index")
        if tag in _TRANSFORM_LENGTHS and len(text.split()) != _TRANSFORM_LENGTHS[tag]:
            raise InputError(f"<{tag}> holds {len(text.split())} numbers, and needs {_TRANSFORM_LENGTHS[tag]}")
        if tag == "input" and element.get("semantic") == "POSITION":
            for param, axis in zip(self._find("source", element.get("source", "")).iter("param"), "XYZ", strict=False):
                if param.get("name") not in ("X", "Y", "Z"):  # Assimp would take the first coordinate for it
                    param.set("name", axis)


def _count(surface: Element) -> int:
    count = surface.get("count", "").strip()
    if not count.isdecimal() or (not int(count) and surface.findtext("p", "").strip()):
        raise InputError(f"<{surface.tag} count> is {shown(count)}: give their number")
    return int(count)


def _split_fans(fans: Element) -> None:
    """Rewrite <trifans> as <triangles>. Assimp would take each fan for a flat polygon."""
    inputs = fans.findall("input")
    stride = 1 + max((int(finite_number(item.get("offset", "0"), "<input offset>")) for item in inputs), default=0)
    triangles = []
    for fan in fans.findall("p"):
        indices = (fan.text or "").split()
        triangles += [
            indices[:stride] + indices[i : i + 2 * stride] for i in range(stride, len(indices) - stride, stride)
        ]
    fans.tag, fans[:] = "triangles", inputs
    fans.set("count", str(len(triangles)))
    ElementTree.SubElement(fans, "p").text = " ".join(map(" ".join, triangles))
