"""Finding the files that a URDF names."""

import os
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
        places, remedy = [place / inside.lstrip("/") for place in _package_places(package, folder)], _SOURCE_IT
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


def _package_places(name: str, folder: Path | None) -> list[Path]:
    """In the sourced workspaces; then the package that holds the URDF; then a folder of that name in or above it."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    around = [folder, *folder.parents] if folder else []
    return [
        *(Path(prefix, "share", name) for prefix in prefixes if prefix),
        *(place for place in around if _package_name(place) == name),
        *(place / name for place in around),
    ]


def _package_name(folder: Path) -> str | None:
    """A checkout is often named otherwise than its package."""
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ElementTree.ParseError):
        return None
