"""What a release promises. `public_surface.txt` may gain lines and optional arguments, and must lose none.

After a deliberate addition, `python test/test_public_surface.py` writes that file anew.
"""

import inspect
import re
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path

from arms import CHECKOUT

from ep_planner import ErrorCode, Robot
from ep_planner.cli import _parser

PROMISED = Path(__file__).with_name("public_surface.txt")
NEVER_CALLED = ErrorCode, Robot


def public_modules() -> list[str]:
    sources = (
        path for path in (CHECKOUT / "ep_planner").rglob("*.py") if re.search(rb"(?m)^__all__", path.read_bytes())
    )
    return sorted(
        ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__") for path in sources
    )


def arguments(function) -> str:
    """Their names and order, with `=` after those that may be left out."""
    signature = inspect.signature(function)
    bare = [
        argument.replace(
            annotation=argument.empty, default=argument.empty if argument.default is argument.empty else ...
        )
        for name, argument in signature.parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "")


def members(kind: type) -> Iterator[str]:
    own = [base for base in kind.__mro__ if base.__module__.startswith("ep_planner")]
    for name in sorted({name for base in own for name in vars(base) if not name.startswith("_")}):
        member = getattr(kind, name)
        if isinstance(member, Enum):
            yield f"{name} = {member.value}"
        elif inspect.isfunction(member) or inspect.ismethod(member):
            yield name + arguments(member)
        elif name not in inspect.signature(kind).parameters:
            yield name


def library() -> Iterator[str]:
    """A name that a second module lists too is described once."""
    seen = set()
    for module in map(import_module, public_modules()):
        for name in sorted(module.__all__):
            thing, full = getattr(module, name), f"{module.__name__}.{name}"
            if id(thing) in seen or id(type(thing)) in seen:
                yield full
            elif not callable(thing):
                yield from (f"{full}.{member}" for member in members(type(thing)))
            elif inspect.isclass(thing):
                yield full + ("" if thing in NEVER_CALLED else arguments(thing))
                yield from (f"{full}.{member}" for member in members(thing))
            else:
                yield full + arguments(thing)
            seen.add(id(thing))


def command_line() -> Iterator[str]:
    for name, command in _parser()._actions[-1].choices.items():
        yield from (f"ep-planner {name} {action.option_strings[-1]}" for action in command._actions)


def test_the_surface_is_the_promised_one():
    assert [*library(), *command_line()] == PROMISED.read_text().splitlines()


def test_the_manual_names_all_of_it():
    manual = "".join(page.read_text(encoding="utf-8") for page in (CHECKOUT / "docs").glob("*.md"))
    code = " ".join(text for _, text in re.findall(r"(?s)(`+)(.*?)\1", manual))
    names = {re.split(r"[. ]", re.split(r"\(| =", line)[0])[-1] for line in PROMISED.read_text().splitlines()}
    assert sorted(name for name in names if not re.search(rf"(?<!\w){name}\b", code)) == ["main"]  # the command


if __name__ == "__main__":
    PROMISED.write_text("".join(f"{line}\n" for line in (*library(), *command_line())))
