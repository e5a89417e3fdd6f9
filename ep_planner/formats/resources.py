"""Finding the files that a URDF names."""

import os
from pathlib import Path
from urllib.parse import unquote

from ep_planner.errors import ErrorCode, InputError


def find_resource(address: str, folder: Path | None) -> Path:
    """The file at a `package://` or `file://` address, or at a path. `folder` is the URDF's, if it has one."""
    scheme, _, rest = address.rpartition("://")
    if scheme == "package":
        places = _package_places(rest, folder)
        remedy = "source the workspace that holds the package, or keep the URDF inside or beside the package's folder"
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


def _package_places(package_path: str, folder: Path | None) -> list[Path]:
    """In the sourced workspaces, then in a folder of the package's name in or above the URDF's."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    shares = [Path(prefix, "share") for prefix in prefixes if prefix]
    return [parent / package_path for parent in shares + ([folder, *folder.parents] if folder else [])]
