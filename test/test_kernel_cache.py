"""The kernel cache follows the source, not the install, and is never needed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ep_planner

PROBE = """
from ep_planner.geometry import so3
print(so3.turn((0.0, 0.0, 1.0, 0.0), (1.0, 2.0, 3.0))[0], sum(so3.turn.stats.cache_misses.values()))
"""


def install(folder):
    shutil.copytree(Path(ep_planner.__file__).parent, folder / "ep_planner", ignore=shutil.ignore_patterns("*.so"))
    return folder


def probe(folder, cache):
    """What a kernel returns in a new process, and whether that process had to compile it."""
    environment = os.environ | {"EP_PLANNER_CACHE": str(cache), "PYTHONPATH": str(folder)}
    output = subprocess.check_output([sys.executable, "-c", PROBE], cwd=folder, env=environment, text=True)
    value, misses = output.split()
    return float(value), misses != "0"


def test_another_install_compiles_nothing_until_a_callee_in_another_file_changes(tmp_path):
    first, second, cache = install(tmp_path / "first"), install(tmp_path / "second"), tmp_path / "cache"
    assert probe(first, cache) == (-1.0, True)
    assert probe(second, cache) == (-1.0, False)
    vectors = second / "ep_planner" / "geometry" / "vectors.py"
    vectors.write_text(vectors.read_text().replace("return a[1] * b[2] - a[2] * b[1],", "return 0.0 * a[0] + 7.0,"))
    value, compiled = probe(second, cache)
    assert compiled
    assert value != -1.0


def test_a_cache_that_cannot_be_made_only_costs_the_compiling(tmp_path):
    (tmp_path / "file").touch()
    assert probe(install(tmp_path / "install"), tmp_path / "file" / "cache") == (-1.0, True)
