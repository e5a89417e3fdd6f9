"""Robots and problems for every test folder. Being here, this file also puts `referee` and `arms` on the path."""

import sys
import tarfile
from pathlib import Path

import pytest
from arms import DEMO_ARM, SHARED, RobotFiles

sys.path += [str(Path(__file__).with_name(folder)) for folder in ("execution", "ros")]  # their helpers


@pytest.fixture(scope="session")
def demo_files():
    return RobotFiles.in_folder(DEMO_ARM)


@pytest.fixture(scope="session")
def demo_robot(demo_files):
    return demo_files.load()


@pytest.fixture
def demo_referee(demo_files):
    return demo_files.referee()


@pytest.fixture(scope="session")
def motionbenchmaker():
    folder = SHARED / "motionbenchmaker"
    if not folder.is_dir():
        pytest.skip(f"needs the MotionBenchMaker problems in {folder}")
    return folder


@pytest.fixture(scope="session")
def panda_files(motionbenchmaker):
    return RobotFiles.in_folder(motionbenchmaker / "panda")


@pytest.fixture(scope="session", params=["panda", "ur5"])
def shared_files(request, motionbenchmaker):
    """Each of the benchmark's robots in turn."""
    return RobotFiles.in_folder(motionbenchmaker / request.param)


@pytest.fixture(scope="session")
def shared_problems(shared_files, tmp_path_factory):
    """That robot's problems, as pairs of scene and request files, in order of scenario and number."""
    folder = tmp_path_factory.mktemp("problems")
    with tarfile.open(shared_files.urdf.parent / "problems.tar.bz2") as archive:
        for member in archive:
            if member.isfile():
                (folder / "-".join(member.name.split("/")[-2:])).write_bytes(archive.extractfile(member).read())
    scenes = sorted(folder.glob("*-scene*.yaml"))
    return [(scene, scene.with_name(scene.name.replace("-scene", "-request"))) for scene in scenes]
