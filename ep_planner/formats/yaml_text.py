"""YAML files that hold one message."""

import math
from typing import Any

import yaml

from ep_planner.errors import InputError
from ep_planner.formats.files import FilePath, blame, read_bytes, refuse_oversize, write_atomically
from ep_planner.formats.values import finite_number, shown

MOST_DEPTH = 64
MOST_REPEATS = 1_000_000  # values that aliases stand for

_ONE_LINE = 2**20  # characters: a list is never folded
_SYNTAX = "check the brackets and colons, and use plain spaces"
_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"


class _Loader(yaml.CSafeLoader):
    """Leaves scalars as text, for the field to interpret: YAML 1.1 takes 1e-3 for text, 010 for 8 and `no` for false.

    Refuses a repeated key, which would drop the first one's obstacles or limits.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_MERGE, _NULL)]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice: keep one")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_multi_representer(str, lambda dumper, name: dumper.represent_str(str(name)))  # numpy's, for one


# The tags that xacro allows in a limits file.
_Loader.add_constructor("!radians", lambda _, node: finite_number(node.value, "!radians"))
_Loader.add_constructor("!degrees", lambda _, node: math.radians(finite_number(node.value, "!degrees")))


def read_message(path: FilePath) -> Any:
    """The file's one document. `ros2 topic echo` ends each with `---`."""
    return parse_message(read_bytes(path))


def write_message(path: FilePath, heading: str, message: Any, compact: bool = True) -> None:
    """With every bit of every number, after the `heading`. On failure, a file already there is untouched."""
    with blame(path):
        try:
            style = None if compact else False  # of the innermost lists and mappings: on one line, or not
            text = yaml.dump(
                message, Dumper=_Dumper, sort_keys=False, default_flow_style=style, width=_ONE_LINE, allow_unicode=True
            )
        except (yaml.YAMLError, UnicodeError) as error:
            raise InputError(f"a name is not plain text ({error})") from error
        refuse_oversize(len(content := (heading + text).encode()))
    write_atomically(path, content)


def parse_message(content: bytes) -> Any:
    try:
        _refuse_excess(content)
        documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        line = shown(b"".join(content.splitlines()[index : index + 1]).decode(errors="replace"))
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"line {index + 1}, {line}, is not valid YAML ({cause}): {_SYNTAX}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"byte {error.position} is not text ({error.reason}): save the file as UTF-8") from error
    except InputError:
        raise
    except (ValueError, LookupError, AttributeError, TypeError) as error:  # from the constructors of tags
        raise InputError(f"a value does not suit its tag ({error}): remove the tag, which starts with !") from error
    if not documents:
        raise InputError("the file is empty: it should hold one message")
    if len(documents) > 1:
        raise InputError(f"the file holds {len(documents)} messages: keep one, as `ros2 topic echo --once` does")
    return documents[0]


def _refuse_excess(content: bytes) -> None:
    """Measure the document before it is built: the parser recurses in C, and aliases multiply."""
    count = repeats = 0.0
    sizes: dict[str | None, float] = {}  # values under each anchor; endless until it is closed
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            count += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor], count = math.inf, count + 1
            if len(opened) > MOST_DEPTH:
                raise InputError(f"{_line(event)} is nested more than {MOST_DEPTH} deep: check the brackets")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 1)
            count, repeats = count + size, repeats + size
            if repeats > MOST_REPEATS:
                raise InputError(f"{_line(event)}: aliases stand for more than {MOST_REPEATS:,} values: use fewer")


def _line(event: yaml.Event) -> str:
    return f"line {event.start_mark.line + 1 if event.start_mark else 1}"
