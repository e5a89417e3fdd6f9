"""A checked view of a message, whether it came from YAML or from ROS as a dictionary."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ep_planner.collision.shapes import QUATERNION_TOLERANCE, Pose
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.files import blame
from ep_planner.formats.values import finite_number, shown, suggestion

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def fields_of(message: Any) -> Any:
    """A ROS message as nested dictionaries and lists. A mesh's long lists become arrays, which are read far quicker."""
    if isinstance(message, list):
        return [fields_of(item) for item in message]
    if not hasattr(message, "get_fields_and_field_types"):
        return message
    names = message.get_fields_and_field_types()
    if names.keys() == {"vertices", "triangles"}:
        return {
            "vertices": np.array([(point.x, point.y, point.z) for point in message.vertices]),
            "triangles": np.array([triangle.vertex_indices for triangle in message.triangles]),
        }
    return {name: fields_of(getattr(message, name)) for name in names}


@dataclass(frozen=True)
class MessageField:
    """A value and the path to it. An absent field has the value None, and reads as ROS's default.

    A number, point or pose that is named but left blank was forgotten rather than left out, and is refused.

    Attributes:
        caveats: what was corrected in reading the message. All its fields share the list.
    """

    value: Any
    path: str = ""
    named: bool = True
    caveats: list[str] = field(default_factory=list, compare=False)

    @property
    def given(self) -> bool:
        return self.value is not None

    def refuse_blank(self) -> None:
        if self.named and not self.given:
            raise self.invalid("give its value, or leave the field out")

    def invalid(self, remedy: str) -> InputError:
        state = f"is {shown(self.value)}" if self.given else "is missing"
        return InputError(f"{self.path or 'the message'} {state}: {remedy}")

    def unsupported(self, what: str, remedy: str) -> InputError:
        return InputError(f"{self.path}: {what} are not supported: {remedy}", ErrorCode.UNSUPPORTED)

    def refuse_entries(self, what: str, remedy: str) -> None:
        """Refuse a list that is not empty."""
        if self._sequence():
            raise self.unsupported(what, remedy)

    def entries(self) -> dict[str, "MessageField"]:
        """The members of a mapping with keys of the user's choice."""
        if self.given and not isinstance(self.value, Mapping):
            raise self.invalid("it should hold `name: value` fields")
        return {str(key): self._part(value, self._path_to(key)) for key, value in (self.value or {}).items()}

    def record(self, names: str, unused: str = "") -> list["MessageField"]:
        """The members `names`, separated by spaces. Those in `unused` are passed over, and any other is refused."""
        members, wanted = self.entries(), names.split()
        known = wanted + unused.split()
        for name, member in members.items():
            if name not in known:
                remedy = "write decimals with a point, not a comma" if name.isdigit() else suggestion(name, known)
                raise InputError(f"{member.path} is not a known field: {remedy}")
        return [members.get(name) or MessageField(None, self._path_to(name), named=False) for name in wanted]

    def items(self) -> list["MessageField"]:
        values = self._sequence()
        if values and isinstance(values[-1], str) and values[-1] == "...":
            raise InputError(f"{self.path} is cut short with '...': save it with `ros2 topic echo --full-length`")
        return [self._part(value, f"{self.path}[{index}]") for index, value in enumerate(values)]

    def number(self, default: float | None = None) -> float:
        if self.given:
            return finite_number(self.value, self.path)
        if default is None or self.named:
            raise self.invalid("give a number")
        return default

    def numbers(self) -> list[float]:
        return [item.number() for item in self.items()]

    def text(self) -> str:
        if self.given and not isinstance(self.value, str | int):
            raise self.invalid("it should be a name")
        return str(self.value) if self.given else ""

    def name(self) -> str:
        """Text that cannot be empty."""
        if not self.text():
            raise self.invalid("give a name")
        return self.text()

    def flag(self) -> bool:
        if isinstance(self.value, bool):
            return self.value
        answer = _FLAGS.get(str(self.value).lower()) if self.given else False
        if answer is None:
            raise self.invalid("give true or false")
        return answer

    def choice(self, codes: Mapping[str, int], default: str | None = None) -> str:
        """The name of a message's constant, given as that name, its number, or the byte that ROS prints."""
        if not self.given and default:
            return default
        word = self.value.decode("latin-1") if isinstance(self.value, bytes) else str(self.value)
        for name, code in codes.items():
            if word.lower() in (name, str(code), chr(code)):
                return name
        raise self.invalid("use one of " + ", ".join(f"{name} ({code})" for name, code in codes.items()))

    def coordinates(self, axes: str) -> tuple[float, ...]:
        """A point or a quaternion, as a list or by axis."""
        self.refuse_blank()
        if isinstance(self.value, Mapping) or not self.given:
            parts = self.record(" ".join(axes))
            return tuple(part.number(float(axis == "w")) for axis, part in zip(axes, parts, strict=True))
        numbers = self.numbers()
        if len(numbers) != len(axes):
            raise self.invalid(f"give {len(axes)} numbers, [{', '.join(axes)}]")
        return tuple(numbers)

    def quaternion(self) -> tuple[float, ...]:
        """As MoveIt reads that of a pose: it is normalised, and one of zeros means no rotation."""
        parts = self.coordinates("xyzw")
        if abs((length := math.hypot(*parts)) - 1) <= QUATERNION_TOLERANCE:
            return parts
        self.caveats.append(f"{self.path} has length {length:.3g}, and is {'normalised' if length else 'no rotation'}")
        return tuple(part / length for part in parts) if length else (0.0, 0.0, 0.0, 1.0)

    def pose(self, parts: str = "position orientation") -> Pose:
        """A geometry_msgs/Pose or, with the parts "translation rotation", a Transform."""
        self.refuse_blank()
        position, orientation = self.record(parts)
        point, quaternion = position.coordinates("xyz"), orientation.quaternion()
        with blame(self.path):
            return Pose(point, quaternion)

    def frame(self) -> str:
        """The frame that a std_msgs/Header names."""
        (frame,) = self.record("frame_id", unused="stamp seq")
        return frame.text().removeprefix("/")

    def distinct_names(self) -> list[str]:
        names: dict[str, None] = {}
        for item in self.items():
            if item.name() in names:
                raise item.invalid("that name is already in the list; keep one")
            names[item.name()] = None
        return list(names)

    def one_for_each(self, names: list[str]) -> dict[str, "MessageField"]:
        """A list that runs beside a list of names."""
        items = self.items()
        if len(items) != len(names):
            raise InputError(f"{self.path} has {len(items)} entries for {len(names)} names: give one for each")
        return dict(zip(names, items, strict=True))

    def _part(self, value: Any, path: str) -> "MessageField":
        return MessageField(value, path, True, self.caveats)

    def _path_to(self, key: Any) -> str:
        return f"{self.path}.{key}" if self.path else str(key)

    def _sequence(self) -> list[Any]:
        if self.given and (isinstance(self.value, str | Mapping) or not isinstance(self.value, Iterable)):
            raise self.invalid("it should be a list, in [brackets] or with a dash before each entry")
        return list(self.value) if self.given else []
