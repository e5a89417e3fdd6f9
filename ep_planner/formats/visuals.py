"""A URDF's visual geometry, which only the viewer reads."""

import logging
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ep_planner.collision.shapes import Mesh, Solid
from ep_planner.errors import InputError
from ep_planner.formats import xml_text as xml
from ep_planner.formats.files import blame
from ep_planner.formats.meshes import load_mesh
from ep_planner.formats.resources import find_resource
from ep_planner.formats.urdf import read_solid
from ep_planner.robot.model import Robot


class Visual(NamedTuple):
    solid: Solid
    rgb: tuple[float, ...] | None = None  # each from 0 to 1


def read_visuals(robot: Robot) -> dict[str, list[Visual]]:
    """Of each link. Its collision solids stand in if it has none, and with a warning if they cannot be read."""
    visuals = {name: [*map(Visual, link.solids)] for name, link in robot.links.items()}
    if (source := robot.source) is None:
        return visuals

    @cache
    def mesh(address: str, scale: tuple[float, ...]) -> Mesh:
        with blame(f"visual mesh {address!r}"):
            return load_mesh(find_resource(address, source.folder), scale)

    top, faults = xml.robot_element(source.text), {}
    colours = {item.get("name", ""): item.findall("color")[0] for item in top.findall(".//material[color]")}
    for link in top.findall("link[visual]"):
        name = xml.attribute(link, "name")
        try:
            visuals[name] = [Visual(read_solid(item, mesh), _rgb(item, colours)) for item in link.findall("visual")]
        except InputError as error:
            faults[name] = error
    if faults:
        message = "these links are drawn by their collision geometry: %s. Of the first, %s"
        logging.getLogger(__name__).warning(message, ", ".join(faults), next(iter(faults.values())))
    return visuals


def _rgb(visual: Element, colours: Mapping[str, Element]) -> tuple[float, ...] | None:
    if (material := visual.find("material")) is None:
        return None
    colour = next(iter(material.findall("color")), colours.get(material.get("name", "")))
    return None if colour is None else tuple(min(max(x, 0.0), 1.0) for x in xml.numbers(colour, "rgba", 4)[:3])
