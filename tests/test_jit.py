"""The kernel cache: it hits, it is never stale, and nothing depends on having one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import panewise

CALLEE = "from panewise.jit import inner\n@inner\ndef value():\n    return {}\n"
CALLER = """
from panewise.callee import value
from panewise.jit import leaf
@leaf
def call():
    return value()
print(call(), sum(call.stats.cache_hits.values()))
"""


def python(*arguments, cwd=None, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def project(tmp_path):
    package = tmp_path / "panewise"
    package.mkdir()
    for name in "__init__.py", "indexing.py", "jit.py":
        shutil.copy(Path(panewise.__file__).with_name(name), package)
    (package / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)
    return lambda cache: python("-Bc", "import panewise.caller", cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / cache))


def test_an_edited_callee_is_never_served_from_the_cache(project, tmp_path):
    assert [project("cache"), project("cache")] == ["1 0", "1 1"]
    (tmp_path / "panewise/callee.py").write_text(CALLEE.format(2))
    assert project("cache") == "2 0"


def test_kernels_run_where_no_cache_can_be_written(project):
    assert [project("panewise/jit.py/cache"), project("panewise/jit.py/cache")] == ["1 0", "1 0"]


def test_a_computed_index_is_unsigned_and_a_constant_one_may_count_from_the_end():
    script = """
import numba, numpy, pytest
from panewise.indexing import Compiler
read = numba.njit(lambda a, i: a[i, i] + a[-1, 0] + a[i][-1] + a[i, -3], pipeline_class=Compiler, boundscheck=True)
assert read(numpy.arange(9).reshape(3, 3), 1) == 4 + 6 + 5 + 3
with pytest.raises(IndexError):
    read(numpy.arange(9).reshape(3, 3), -1)
"""
    python("-c", script)


def test_warming_up_loads_one_form_of_each_usual_kernel_and_a_second_process_compiles_nothing():
    script = """
import sys
from numba.core.dispatcher import Dispatcher
from panewise.miners.query import Query
from panewise.worker.settings import Settings
from panewise.worker.warmup import announce_compiling, warm_up
announce_compiling(print)
warm_up(Settings(query=Query(rules=True)))
modules = [module for name, module in sys.modules.items() if name.startswith("panewise")]
kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
rare = {"uproot"}
print([k.__name__ for k in kernels if k.stats.cache_path and len(k.signatures) != (k.__name__ not in rare)])
"""
    python("-c", script)
    assert python("-c", script) == "[]"


def test_the_miners_pass_with_bounds_checking_on():
    overrun = """
import numba, numpy, pytest
from panewise.vectors import count_both
with pytest.raises(IndexError):
    numba.njit(lambda a, b: count_both(a, b))(numpy.zeros(16, "u8"), numpy.zeros(8, "u8"))
"""
    python("-c", overrun, NUMBA_BOUNDSCHECK="1")
    tests = [str(Path(__file__).with_name(f"test_{name}.py")) for name in ("miners", "tpt_tree", "index", "pipeline")]
    assert " passed" in python("-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests, NUMBA_BOUNDSCHECK="1")
