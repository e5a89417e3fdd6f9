"""Checked access to the elements of a URDF or an SRDF."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.files import refuse_oversize
from ep_planner.formats.values import finite_number, resembled, shown, suggestion

MOST_BYTES = 16 << 20
MOST_DEPTH = 64


def robot_element(text: str | bytes) -> Element:
    """The document's <robot>."""
    robot = _top_element(text)
    if _uses_xacro(robot):
        remedy = "give the path of the file, or expand it first, with `xacro FILE -o OUT`"
        raise InputError(f"xacro is not expanded in a text: {remedy}", ErrorCode.UNSUPPORTED)
    own_prefix = robot.tag[: robot.tag.find(":") + 1]
    for element in robot.iter():
        element.tag = element.tag.removeprefix(own_prefix)
    if robot.tag != "robot":
        raise InputError(f"the top element is <{robot.tag}>: a URDF or an SRDF starts with <robot>")
    return robot


def is_xacro(text: str | bytes) -> bool:
    return _uses_xacro(_top_element(text))


def parse_xml(text: str | bytes) -> Element:
    """The top element. As in ROS's own parser, a prefix is part of a name and need not be declared: "sensor:camera".

    Expat itself refuses entities that multiply, and never fetches an external one.
    """
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = _refuse_entity
    try:
        parser.Parse(text.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"not well-formed XML ({error})") from error
    return builder.close()


def _refuse_entity(name: str | None, *_: object) -> int:
    raise ValueError(f"undefined entity {name!r}: external ones are not read")


def _uses_xacro(top: Element) -> bool:
    prefixes = {"xacro"}
    for element in top.iter():
        declared = (name for name, address in element.items() if name.startswith("xmlns") and "xacro" in address)
        prefixes.update(name.partition(":")[2] for name in declared)
    return any(element.tag.rpartition(":")[0] in prefixes for element in top.iter())


def _top_element(text: str | bytes) -> Element:
    refuse_oversize(len(text), MOST_BYTES)
    if not text.strip():
        raise InputError("it is empty: it should hold a <robot> element")
    top = parse_xml(text)
    level = [top]
    for _ in range(MOST_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"<{level[0].tag}> is nested more than {MOST_DEPTH} deep: flatten the file")
    return top


def refuse_misspelt(element: Element, tags: str) -> None:
    """Simulators add elements of their own, which are passed over; one that resembles any of `tags` is a mistake."""
    known = tags.split()
    for tag in dict.fromkeys(child.tag for child in element):
        if tag not in known and ":" not in tag and (meant := resembled(tag, known)):
            raise InputError(f"<{tag}> is not a known element: did you mean <{meant}>?")


def refuse_other_attributes(element: Element, names: str) -> None:
    for name in element.attrib:
        if name not in (*names.split(), "xmlns") and ":" not in name:
            raise InputError(f"<{element.tag}> has no attribute {name!r}: {suggestion(name, names.split())}")


def optional_child(element: Element, tag: str) -> Element | None:
    children = element.findall(tag)
    if len(children) > 1:
        raise InputError(f"<{element.tag}> has {len(children)} <{tag}> elements: keep one")
    return children[0] if children else None


def child(element: Element, tag: str) -> Element:
    found = optional_child(element, tag)
    if found is None:
        raise InputError(f"<{element.tag}> needs a <{tag}> element")
    return found


def attribute(element: Element, name: str) -> str:
    value = element.get(name, "").strip()
    if not value:
        raise InputError(f"<{element.tag}> needs the attribute {name!r}")
    return value


def number(element: Element, name: str, default: float | None = None) -> float:
    if default is not None and name not in element.attrib:
        return default
    return finite_number(attribute(element, name), f"<{element.tag} {name}>")


def numbers(element: Element, name: str, count: int, default: str | None = None) -> tuple[float, ...]:
    text = attribute(element, name) if default is None else element.get(name, default)
    if len(text.split()) != count:
        raise InputError(f"<{element.tag} {name}> is {shown(text)}: give {count} numbers, separated by spaces")
    return tuple(finite_number(word, f"a number in <{element.tag} {name}>") for word in text.split())
