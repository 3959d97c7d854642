"""The fixes for Python 3.11 give there what the old code gave on 3.9."""

import subprocess

import pytest

from proof.run import NEW
from proof.torches import before_and_after, require, shell
from torchfix_codemods.releases.table import RELEASES
from traces import PYTHONS


def output(python, code, directory):
    return subprocess.run(
        [python, "-c", code], cwd=directory, capture_output=True, text=True
    ).stdout


@pytest.mark.proves("TOR580")
def test_a_moved_name_is_found_again(tmp_path):
    before, after = before_and_after(tmp_path, "before/TOR580/names.py")
    code = "from names import *; print(fix_abstract_class({}), fix_renamed())"
    assert output(require(NEW), code, before) == ""
    assert output(require(NEW), code, after) == "True (b'YQ==\\n', b'a')\n"


@pytest.fixture
def old_python():
    older = (each for each in PYTHONS if "/3.9." in str(each))
    return next(older, None) or pytest.skip("needs Python 3.9 from pyenv")


@pytest.mark.parametrize(
    ("fixture", "code"),
    [
        pytest.param(
            "TOR581/samples.py",
            "from samples import *; random.seed(0); print(fix_view(), fix_difference())",
            marks=pytest.mark.proves("TOR581"),
        ),
        pytest.param("TOR582/unsafe_member", "import main", marks=pytest.mark.proves("TOR582")),
    ],
)
def test_the_old_result_is_kept(tmp_path, old_python, fixture, code):
    before, after = before_and_after(tmp_path, f"before/{fixture}", "--unsafe-fixes")
    expected = output(old_python, code, before)
    assert output(require(NEW), code, before) != expected == output(require(NEW), code, after)


def test_the_table_has_the_wheels_oldest_gpu_and_glibc(tmp_path):
    row = RELEASES[NEW.rpartition(".")[0]]
    flags = shell(NEW, "python -c 'import torch; print(torch._C._cuda_getArchFlags())'", tmp_path)
    assert flags.split()[0] == f"sm_{row.gpu.replace('.', '')}"
    (wheel,) = require(NEW).parents[1].glob("lib/*/site-packages/torch-*.dist-info/WHEEL")
    assert f"manylinux_{row.glibc.replace('.', '_')}_" in wheel.read_text()
