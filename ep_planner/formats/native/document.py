"""A file in ep_planner's own format: a version, some sections, and a last line that shows it to be whole."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.fields import MessageField
from ep_planner.formats.files import FilePath, blame
from ep_planner.formats.native.records import SavedRobot, SavedScene, SavedTrajectory
from ep_planner.formats.native.values import decode, encode
from ep_planner.formats.values import shown
from ep_planner.formats.yaml_text import write_message
from ep_planner.planning.options import Options
from ep_planner.planning.request import Request

VERSION = 1
VERSION_KEY, END_KEY = "ep_planner", "end"
TITLE = "# In ep_planner's own format, since no ROS message can hold all of it\n"


@dataclass(frozen=True)
class Document:
    """`written_with` names the versions and the processor, for people to read."""

    written_with: str = ""
    request: Request | None = None
    options: Options | None = None
    scene: SavedScene | None = None
    robot: SavedRobot | None = None
    trajectory: SavedTrajectory | None = None

    def section(self, name: str) -> Any:
        if getattr(self, name) is None:
            held = [item.name for item in fields(self)[1:] if getattr(self, item.name) is not None]
            raise InputError(f"the file holds no {name}, but {', '.join(held) or 'nothing'}")
        return getattr(self, name)


def is_document(message: Any) -> bool:
    return isinstance(message, Mapping) and VERSION_KEY in message


def read_document(message: Mapping[str, Any]) -> Document:
    require_version(message[VERSION_KEY])
    if str(message.get(END_KEY)).lower() != "true":
        raise InputError(f"the file is cut short: its last line should be `{END_KEY}: true`")
    sections = {name: value for name, value in message.items() if name not in (VERSION_KEY, END_KEY)}
    for name in (name for name, value in sections.items() if value is None):
        raise InputError(f"{name} is blank: give its content, or leave it out")
    document: Document = decode(Document, MessageField(sections))
    return document


def require_version(version: object) -> None:
    if str(version) != str(VERSION):
        message = f"the file is in version {shown(version)} of ep_planner's format, and this release reads {VERSION}"
        raise InputError(f"{message}: upgrade ep_planner", ErrorCode.UNSUPPORTED)


def write_document(document: Document, path: FilePath, heading: str = TITLE) -> None:
    """Only what can be read again is written."""
    with blame(path):
        message = document_message(document)
        read_document(message)
    write_message(path, heading, message)


def document_message(document: Document) -> dict[str, Any]:
    return {VERSION_KEY: VERSION, **encode(document), END_KEY: True}
