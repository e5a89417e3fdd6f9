"""A mesh, written in the untidy but valid forms that exporters use. Each takes parts of (n, 3, 3) corners."""

import struct

import numpy as np


def _words(values, gap=" "):
    return gap.join(f"{value:.9g}" for value in np.ravel(values))


def _obj_part(corners, first, face="f {} {} {}", gap=" "):
    vertices = [f"v{gap}{_words(vertex, gap)}" for vertex in corners.reshape(-1, 3)]
    return vertices + [face.format(*range(first + 3 * i, first + 3 * i + 3)) for i in range(len(corners))]


def obj_with_relative_indices(parts):
    return "\n".join(line for part in parts for line in ["o part", *_obj_part(part, -3 * len(part)), ""]).encode()


def obj_with_materials(parts):
    lines, first = ["# Größe", "mtllib absent.mtl", "vn 0 0 1"], 1
    for i, part in enumerate(parts):
        lines += [f"usemtl m{i % 2}", *_obj_part(part, first, "f {}//1 {}//1 {}//1" if i else "f {} {} {}"), "l 1 2"]
        first += 3 * len(part)
    return "\r\n".join(lines).encode("cp1252")


def obj_typed_by_hand(parts):
    lines = _obj_part(np.concatenate(parts), 1, "  f\t{} \\\n {} {}  # a face", "\t")
    return "\n".join(lines).replace("\t0.", "\t.").encode("utf-8-sig")


def stl_of_several_solids(parts):
    def facet(corners):
        vertices = "".join(f"vertex {_words(corner)}\n" for corner in corners)
        return f"facet normal 0 0 0\nouter loop\n{vertices}endloop\nendfacet\n"

    return "".join(f"solid part\n{''.join(map(facet, part))}endsolid part\n" for part in parts).upper().encode()


def stl_binary_and_padded(parts):
    corners = np.concatenate(parts)
    triangles = b"".join(struct.pack("<12x9f2x", *triangle.ravel()) for triangle in corners)
    return struct.pack("<80sI", b"solid part", len(corners)) + triangles + b"\0\0"


def dae_of_instanced_nodes(parts):
    """In millimetres, with each part drawn a little off and put back by its node."""
    geometries = nodes = instances = ""
    params = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
    for i, part in enumerate(parts):
        shift, tag = np.array([3.0 * i, 0, 2]), ("triangles", "trifans", "tristrips")[i % 3]
        indices = np.arange(3 * len(part)).reshape(1 if tag == "triangles" else len(part), -1)
        geometries += f"""<geometry id="g{i}"><mesh><source id="p{i}">
          <float_array id="a{i}" count="{part.size}">{_words(1000 * part - shift)}</float_array><technique_common>
          <accessor source="#a{i}" count="{3 * len(part)}" stride="3">{params}</accessor></technique_common></source>
          <vertices id="v{i}"><input semantic="POSITION" source="#p{i}"/></vertices>
          <{tag} count="{len(part)}"><input semantic="VERTEX" source="#v{i}" offset="0"/>
          {"".join(f"<p>{_words(row)}</p>" for row in indices)}</{tag}></mesh></geometry>"""
        nodes += f'<node id="n{i}"><instance_geometry url="#g{i}"/></node>'
        instances += f'<node><translate>{_words(shift)}</translate><instance_node url="#n{i}"/></node>'
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
      <asset><unit name="millimeter" meter="0.001"/><up_axis>Z_UP</up_axis></asset>
      <library_geometries>{geometries}</library_geometries><library_nodes>{nodes}</library_nodes>
      <library_visual_scenes><visual_scene id="s">{instances}</visual_scene></library_visual_scenes>
      <scene><instance_visual_scene url="#s"/></scene></COLLADA>""".encode()


FORMS = (
    obj_with_relative_indices,
    obj_with_materials,
    obj_typed_by_hand,
    stl_of_several_solids,
    stl_binary_and_padded,
    dae_of_instanced_nodes,
)


def save_mesh(folder, stem, corners, form):
    """Write the triangles in up to three parts, in the form of that number, and return the file's name."""
    write = FORMS[form % len(FORMS)]
    name = f"{stem}.{write.__name__[:3]}"
    (folder / name).write_bytes(write(np.array_split(corners, min(len(corners), 3))))
    return name
