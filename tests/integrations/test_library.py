import gc

import pytest

from harness import LOAD, SET, SET_FIXED, SWITCH, write
from torchfix import Checker, SourceError, UsageError, check_source, fix_source


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("head", ["", "\ufeff", "# coding: latin-1\r\n# é\r\n", "# é\n"])
def test_text_in_and_out(head):
    (finding,) = check_source(head + SET)
    assert (finding.code, finding.fixable) == ("TOR504", True)
    assert fix_source(head + SET) == (head + SET_FIXED, [finding], [])


def test_settings_come_from_the_files_place_and_the_call(tmp_path):
    write(tmp_path, {"sub/pyproject.toml": '[tool.torchfix]\nignore = ["TOR504"]\n'})
    assert check_source(SET, "sub/a.py") == []
    assert check_source(LOAD, nested_tensors="never") == []
    with pytest.raises(UsageError, match="not a setting"):
        check_source(SET, colour=True)


def test_no_file_is_written(tmp_path):
    result = fix_source(SWITCH)
    assert (result.text, len(result.remaining), list(tmp_path.iterdir())) == (SWITCH, 1, [])


def test_bad_source():
    with pytest.raises(SourceError, match="line 1"):
        fix_source("def f(:")


def test_a_checker_serves_many_files_and_a_function_sees_every_change(tmp_path):
    source, name = "import torch\n\ntorch.cuda.amp.GradScaler()\n", tmp_path / "a.py"
    write(tmp_path, {"requirements.txt": "torch==2.15.0\n"})
    checker = Checker(select=["TOR1", "TOR5"])
    assert checker.check(source, name) == check_source(source, name)
    assert checker.fix(SET, tmp_path / "b.py").text == SET_FIXED
    assert check_source(source, name)[0].fixable
    write(tmp_path, {"requirements.txt": "torch==2.0.0\n"})
    assert not check_source(source, name)[0].fixable
    assert gc.isenabled()
