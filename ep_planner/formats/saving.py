"""Saving scenes and requests: as MoveIt's message if that loads again to an equal value, else in our own format."""

import platform
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding
import numba
import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Mesh
from ep_planner.errors import InputError
from ep_planner.formats.files import FilePath, blame
from ep_planner.formats.native.document import Document, document_message, is_document, read_document, write_document
from ep_planner.formats.native.records import SavedRobot, SavedScene
from ep_planner.formats.request import request_from_message
from ep_planner.formats.request_writer import request_message
from ep_planner.formats.scene import scene_from_message
from ep_planner.formats.scene_writer import scene_message
from ep_planner.formats.yaml_text import read_message, write_message
from ep_planner.geometry.equality import plain_form
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import Request

MOST_MESSAGE_TRIANGLES = 50_000  # beyond which a message would take many seconds to write and to read
MOST_MATRIX_NAMES = 300  # likewise, as the allowed collision matrix has an entry for each two


class SavedProblem(NamedTuple):
    planner: Planner
    request: Request
    scene: Scene


def save_scene(scene: Scene, path: FilePath) -> None:
    """Write YAML that `load_scene` reads as an equal scene. On failure, a file already there is untouched."""
    if Path(path).suffix.lower() == ".scene":
        raise InputError(f"{path}: a scene is saved as YAML, which a .scene file is not: end the name with .yaml")
    saved = SavedScene.of(scene)
    small = _triangles([*scene.objects.values(), *scene.attached.values()]) <= MOST_MESSAGE_TRIANGLES
    small &= len(set().union(*saved.allowed_pairs)) <= MOST_MATRIX_NAMES
    if small and (message := _whole_message(saved, lambda: scene_message(scene), _saved_scene)):
        write_message(path, "# moveit_msgs/msg/PlanningScene\n", message)
    else:
        write_document(Document(scene=saved), path)


def save_request(
    request: Request, path: FilePath, *, planner: Planner | None = None, scene: Scene | None = None
) -> None:
    """Write YAML that `load_request` reads as an equal request. On failure, a file already there is untouched.

    With the `planner` and the `scene`, the file also holds those, the robot's collision meshes included. It is then
    all that `load_problem` and `ep-planner plan` need to plan the same again elsewhere.
    """
    if planner or scene:
        options, robot = planner.options if planner else None, SavedRobot.of(planner.robot) if planner else None
        write_document(Document(_versions(), request, options, SavedScene.of(scene or Scene()), robot), path)
        return
    with blame(path):
        read_document(document_message(Document(request=request)))  # refuses values of the wrong type
    small = _triangles(request.attached.values()) <= MOST_MESSAGE_TRIANGLES
    if small and (message := _whole_message(request, lambda: request_message(request), request_from_message)):
        write_message(path, "# moveit_msgs/msg/MotionPlanRequest\n", message)
    else:
        write_document(Document(request=request), path)


def load_problem(path: FilePath) -> SavedProblem:
    """The planner, the request and the scene that `save_request` was given."""
    with blame(path):
        if not is_document(message := read_message(path)):
            raise InputError("the file holds no robot: save it with `save_request(request, path, planner=...)`")
        document = read_document(message)
        planner = Planner(document.section("robot").robot(), document.options)
        return SavedProblem(planner, document.section("request"), document.section("scene").scene())


def _saved_scene(message: dict[str, Any]) -> SavedScene:
    return SavedScene.of(scene_from_message(message))


def _whole_message(
    value: Any, write: Callable[[], dict[str, Any]], read: Callable[[Any], Any]
) -> dict[str, Any] | None:
    """The message, if it is read as an equal value."""
    try:
        message = write()
        return message if plain_form(read(message)) == plain_form(value) else None
    except InputError:  # the message cannot say it
        return None


def _triangles(objects: Iterable[Any]) -> int:
    return sum(len(solid.shape.triangles) for item in objects for solid in item.solids if isinstance(solid.shape, Mesh))


def _versions() -> str:
    ours = next((found.version for found in metadata.distributions(name="ep_planner")), "from source")
    libraries = f"numba {numba.__version__}, numpy {np.__version__}, Python {platform.python_version()}"
    return f"ep_planner {ours}, {libraries}, on {platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
