"""Finding the files that a URDF names."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from ep_planner.errors import ErrorCode, InputError

_SOURCE_IT = "source the workspace that holds the package, or keep the URDF inside or beside the package's folder"


def find_resource(address: str, folder: Path | None) -> Path:
    """The file at a `package://` or `file://` address, or at a path. `folder` is the URDF's, if it has one."""
    scheme, _, rest = address.rpartition("://")
    if scheme == "package":
        package, _, inside = rest.lstrip("/").partition("/")
        places: Iterable[Path] = (place / inside.lstrip("/") for place in _package_places(package, folder))
        remedy = _SOURCE_IT
    elif scheme in ("file", ""):
        paths = [Path(rest), Path(unquote(rest))] if scheme else [Path(rest)]
        places = [folder / path if folder else path for path in paths if folder or path.is_absolute()]
        remedy = f"a relative path starts at {folder}" if folder else "give an absolute path or a package:// address"
    else:
        raise InputError(f"{scheme}:// is not supported: use package://, file:// or a path", ErrorCode.UNSUPPORTED)
    for place in places:
        if os.path.isfile(place):
            return place
    raise InputError(f"the file was not found: {remedy}")


def find_package(name: str, folder: Path) -> Path:
    """The folder that xacro's `$(find name)` means."""
    for place in _package_places(name, folder):
        if os.path.isdir(place):
            return place
    raise InputError(f"the package {name!r} was not found: {_SOURCE_IT}")


def _package_places(name: str, folder: Path | None) -> Iterator[Path]:
    """In the sourced workspaces; the package that holds the URDF; a folder of that name in or above it; one nearby."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    around = [folder, *folder.parents] if folder else []
    yield from (Path(prefix, "share", name) for prefix in prefixes if prefix)
    yield from (place for place in around if _package_name(place) == name)
    yield from (place / name for place in around)
    for manifests in _nearby_manifests(around):
        found = sorted({path.parent.resolve() for path in manifests if _package_name(path.parent) == name})
        if len(found) > 1:
            raise InputError(f"the package {name!r} is both {found[0]} and {found[1]}: source the one that is meant")
        yield from found


def _nearby_manifests(around: list[Path]) -> Iterator[list[Path]]:
    """The package.xml files beside the URDF's package, then those in the `src` folder of its workspace."""
    own_package = next((i for i, place in enumerate(around) if _package_name(place)), 0)
    patterns = [(place, 1) for place in around[: own_package + 2]]
    patterns += [(place, depth) for place in around if place.name == "src" for depth in (1, 2, 3)]
    for place, depth in patterns:
        yield [place / path for path in glob.glob("*/" * depth + "package.xml", root_dir=place)]


def _package_name(folder: Path) -> str | None:
    """A checkout is often named otherwise than its package."""
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return None
