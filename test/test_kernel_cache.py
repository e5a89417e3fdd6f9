"""The cache follows the code, not the install, and is never needed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ep_planner
from ep_planner import _cache
from ep_planner.collision.prepared import _prepare, prepare

PROBE = """
from ep_planner.geometry import so3
print(so3.turn((0.0, 0.0, 1.0, 0.0), (1.0, 2.0, 3.0))[0], sum(so3.turn.stats.cache_misses.values()))
"""

# A write past this size fails part of the way through, as it does on a full disk.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"

SUB_PACKAGE = {
    "parts/__init__.py": "from ep_planner.parts.first import scaled\n",
    "parts/first.py": '''
import enum
from typing import NamedTuple
import numpy as np
from ep_planner._jit import kernel
GAIN, TABLE = 2.0, np.array([10.0, 20.0])
class Mode(enum.IntEnum):
    ON = 100
class Pair(NamedTuple):
    low: float
    high: float
@kernel
def scaled(x, offset=0.5):
    """Old words."""
    return GAIN * x + TABLE[0] + Mode.ON.value + Pair(0.0, 1000.0).low + offset
def unrelated():
    return 1
''',
    "parts/second.py": "from ep_planner._jit import kernel\n@kernel\ndef scaled(x):\n    return -x\n",
    "caller.py": """
from ep_planner import parts
from ep_planner._jit import kernel
@kernel
def outer(x):
    return parts.scaled(x)
""",
}
CALLER = "from ep_planner.caller import outer; print(outer(1.0), sum(outer.stats.cache_misses.values()))"


def install(folder, files=None):
    shutil.copytree(Path(ep_planner.__file__).parent, folder / "ep_planner", ignore=shutil.ignore_patterns("*.so"))
    for name, text in (files or {}).items():
        (folder / "ep_planner" / name).parent.mkdir(exist_ok=True)
        (folder / "ep_planner" / name).write_text(text)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def run(folder, cache, script, **variables):
    environment = os.environ | {"EP_PLANNER_CACHE": str(cache), "PYTHONPATH": str(folder)} | variables
    done = subprocess.run([sys.executable, "-Bc", script], cwd=folder, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done


def probe(folder, cache, script=PROBE, logs="", **variables):
    """What a kernel returns in a new process, and whether that process had to compile it."""
    done = run(folder, cache, script, **variables)
    assert logs in done.stderr if logs else not done.stderr
    value, misses = done.stdout.split()
    return float(value), misses != "0"


def test_another_install_compiles_nothing_until_a_callee_in_another_file_changes(tmp_path):
    first, second, cache = install(tmp_path / "first"), install(tmp_path / "second"), tmp_path / "cache"
    assert probe(first, cache) == (-1.0, True)
    assert probe(second, cache) == (-1.0, False)
    vectors = second / "ep_planner" / "geometry" / "vectors.py"
    edit(vectors, "return a[1] * b[2] - a[2] * b[1],", "return 0.0 * a[0] + 7.0,")
    value, compiled = probe(second, cache)
    assert compiled
    assert value != -1.0


def test_a_kernel_is_compiled_anew_exactly_when_something_that_it_reads_changes(tmp_path):
    folder, cache = install(tmp_path / "install", SUB_PACKAGE), tmp_path / "cache"
    first = folder / "ep_planner" / "parts" / "first.py"
    assert probe(folder, cache, CALLER) == (112.5, True)
    edit(first, '"""Old words."""', '"""New words,\n    on two lines."""\n    # and a comment')
    edit(first, "return 1\n", "return 2\n")
    assert probe(folder, cache, CALLER) == (112.5, False)
    for old, new, value in [
        ("= 2.0,", "= 3.0,", 113.5),
        ("[10.0,", "[30.0,", 133.5),
        ("ON = 100", "ON = 200", 233.5),
        ("offset=0.5", "offset=0.25", 233.25),
        ("low: float\n    high: float", "high: float\n    low: float", 1233.25),
    ]:
        edit(first, old, new)
        assert probe(folder, cache, CALLER) == (value, True)
    edit(first.with_name("__init__.py"), "first", "second")
    assert probe(folder, cache, CALLER) == (-1.0, True)
    assert probe(folder, cache, CALLER, NUMBA_BOUNDSCHECK="1") == (-1.0, True)


def test_the_source_key_follows_imports_through_a_sub_package_and_no_further(tmp_path):
    user = {"user.py": "from ep_planner.parts import scaled\n"}
    folder = install(tmp_path / "install", SUB_PACKAGE | user)
    script = "from ep_planner._cache import source_key; print(source_key('ep_planner.user'))"
    before = run(folder, tmp_path, script).stdout
    edit(folder / "ep_planner" / "__init__.py", "Certified", "Proven")
    edit(folder / "ep_planner" / "parts" / "second.py", "-x", "x")
    assert run(folder, tmp_path, script).stdout == before
    edit(folder / "ep_planner" / "parts" / "first.py", "= 2.0,", "= 3.0,")
    assert run(folder, tmp_path, script).stdout != before


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def replace_with_a_folder(path):
    path.unlink()
    (path / "inner").mkdir(parents=True)


def replace_its_folder_with_a_file(path):
    if path.parent.is_dir():
        shutil.rmtree(path.parent)
        path.parent.touch()


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "garbage": lambda path: path.write_bytes(np.random.default_rng(0).bytes(4096)),
    "bit flipped": flip_a_bit,
    "a folder": replace_with_a_folder,
    "no folder": replace_its_folder_with_a_file,
}


def entries(cache):
    found = [path for path in cache.rglob("*") if path.is_file()]
    assert found
    return found


def test_a_damaged_kernel_is_rebuilt_once(tmp_path):
    folder, cache = install(tmp_path / "install"), tmp_path / "cache"
    probe(folder, cache)
    for path in entries(cache):
        flip_a_bit(path)
    assert probe(folder, cache, logs="is damaged: rebuilding it") == (-1.0, True)
    assert probe(folder, cache) == (-1.0, False)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    _prepare(ep_planner.Box(0.1, 0.2, 0.3))  # its kernels come from the usual cache
    monkeypatch.setattr(_cache, "cache_root", lambda: tmp_path)
    return tmp_path


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_geometry_is_rebuilt_once(damage, cache, caplog):
    box = ep_planner.Box(0.1, 0.2, 0.3)
    expected = prepare(box)
    for path in entries(cache):
        DAMAGE[damage](path)
    np.testing.assert_equal(prepare(box), expected)
    assert "is damaged: rebuilding it" in caplog.text
    caplog.clear()
    np.testing.assert_equal(prepare(box), expected)
    assert not caplog.text


def test_one_entry_cannot_pass_for_another(cache):
    _cache.write_entry("folder", "one", b"content")
    shutil.copy(cache / "folder" / "one", cache / "folder" / "other")
    assert _cache.read_entry("folder", "one") == b"content"
    assert _cache.read_entry("folder", "other") is None


def test_a_cache_that_cannot_be_made_only_costs_the_compiling(tmp_path):
    (tmp_path / "file").touch()
    assert probe(install(tmp_path / "install"), tmp_path / "file" / "cache", logs="cannot be written") == (-1.0, True)


def test_a_full_disk_only_costs_the_compiling_and_leaves_nothing_behind(tmp_path):
    folder, cache = install(tmp_path / "install"), tmp_path / "cache"
    assert probe(folder, cache, FULL_DISK + PROBE, logs="cannot be written") == (-1.0, True)
    assert not [path for path in cache.rglob("*") if path.is_file()]
    assert probe(folder, cache) == (-1.0, True)


def test_old_versions_of_a_kernel_and_unused_entries_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr(_cache, "cache_root", lambda: tmp_path)
    folder, names = tmp_path / "compiled", [f"solve-0-{version:032x}" for version in range(5)]
    first_release = tmp_path / "kernels" / "0123"
    first_release.mkdir(parents=True)
    (first_release / "ep_planner.geometry.so3.py").touch()
    folder.mkdir()
    for name in (f"renamed-0-{0:032x}", "notes.txt"):
        (folder / name).touch()
        os.utime(folder / name, (0, 0))
    for version, name in enumerate(names):
        _cache.write_entry("compiled", name, b"code")
        os.utime(folder / name, (version, version))
    assert _cache.read_entry("compiled", names[0]) == b"code"
    _cache.evict_versions("compiled", "solve-0")
    assert sorted(os.listdir(folder)) == ["notes.txt", names[0], names[3], names[4]]
    assert not first_release.exists()


SLOW_COMPILE = """
import time
from ep_planner._jit import progress
from ep_planner.geometry import so3
from ep_planner.planning.deadline import Deadline
progress.PATIENCE = 0.0
deadline, began = Deadline(5.0), time.monotonic()
so3.turn((0.0, 0.0, 1.0, 0.0), (1.0, 2.0, 3.0))
now = began + 5.0 + progress.COMPILING.seconds / 2
time.monotonic = lambda: now
deadline.check()
print("in time", flush=True)
now += progress.COMPILING.seconds
try:
    deadline.check()
except Exception as error:
    print(error.code.name)
"""


def test_compiling_shows_its_progress_and_is_outside_the_time_limit(tmp_path):
    package = Path(ep_planner.__file__).parents[1]
    cold = run(package, tmp_path, SLOW_COMPILE)
    assert cold.stdout.split("\n")[:2] == ["in time", "TIMED_OUT"]
    assert "ep_planner: compiling, once [#" in cold.stderr
    assert not run(package, tmp_path, SLOW_COMPILE).stderr
