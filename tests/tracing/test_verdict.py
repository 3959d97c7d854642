"""`upgrade` claims no more than it saw."""

import json
import shlex

import pytest

from harness import SET, git, torchfix, write
from torchfix.run.changed_lines import changed_code
from traces import MAIN, PYTHONS, committed, on_each_python, upgrade

SGD = "torch.optim.SGD(set(sys.argv))"
ADAM_FIRST = """\
from torch.optim import Adam, AdamW


def kind(o):
    if isinstance(o, Adam):
        return 1
    if isinstance(o, AdamW):
        return 2
"""


def commands(page):
    return [shlex.split(line)[2:] for line in page.splitlines() if line.strip().startswith("$ ")]


def test_a_changed_result_is_not_done_and_can_be_listed_again(tmp_path):
    committed(tmp_path, {"a.py": ADAM_FIRST, "requirements.txt": "torch==2.0.1\n"})
    result = torchfix(tmp_path, "upgrade")
    assert result.status == 1 and "not finished (1 changed result left)" in result.out
    assert "a further run needs `--from 2.0`." in result.out
    (listing,) = commands(result.out)
    assert listing[-3:] == ["--from", "2.0", "."]
    assert "1 changes results" in torchfix(tmp_path, *listing).out

    again = torchfix(tmp_path, "upgrade", "--allow-dirty", "--from", "2.0")
    assert again.status == 1 and "further run needs" not in again.out
    write(tmp_path, {"a.py": f"# torchfix: noqa\n{ADAM_FIRST}"})
    assert torchfix(tmp_path, "upgrade", "--allow-dirty", "--from", "2.0").status == 0


def test_each_sub_project_keeps_its_own_origin(tmp_path):
    pins = {"old": "2.0.1", "older": "1.13.1", "new": "2.15.0"}
    files = {f"{name}/requirements.txt": f"torch=={pin}\n" for name, pin in pins.items()}
    committed(tmp_path, files | {f"{name}/src/a.py": ADAM_FIRST for name in pins})
    page = torchfix(tmp_path, "upgrade").out
    assert "needs `--from 1.13` for older; `--from 2.0` for old." in " ".join(page.split())
    ends = [listing[4:] for listing in commands(page)]
    assert ends == [["."], ["--from", "1.13", "older"], ["--from", "2.0", "old"]]


@pytest.mark.parametrize(
    ("pin", "options", "expected"),
    [("2.15.0", [], ["."]), ("2.4.1", ["--from", "2.1"], ["--from", "2.1", "."])],
)
def test_no_origin_is_made_up(tmp_path, pin, options, expected):
    files = dict.fromkeys(("a.py", "b.py"), "import torch\n\nf = torch.symeig\n")
    committed(tmp_path, files | {"requirements.txt": f"torch=={pin}\n"})
    (listing,) = commands(torchfix(tmp_path, "upgrade", *options).out)
    assert listing[4:] == expected


def test_nor_is_it_done_while_a_vendored_file_changes_results(tmp_path):
    committed(tmp_path, {"vendor/a.py": ADAM_FIRST, "requirements.txt": "torch==2.0.1\n"})
    assert torchfix(tmp_path, "upgrade").status == 1


@pytest.mark.parametrize("header", ["def f[T](x: T):", "def  f (x):", "def \\\n  f(x):"])
def test_a_function_that_never_ran_is_not_verified(tmp_path, header):
    if "[" in header and not any("3.12" in str(python) for python in PYTHONS):
        pytest.skip("needs Python 3.12")
    python = next((each for each in PYTHONS if "3.12" in str(each)), PYTHONS[0])
    main = f"import sys, torch\n{header}\n    {SGD}\n"
    result = upgrade(committed(tmp_path, {"main.py": main}), "--test", f"{python} main.py")
    assert f"no test ran: 1\n   - main.py: {main.count(chr(10))}\n" in result.stdout
    assert result.returncode == 0 and "verified" not in result.stdout


SHARED = f"""\
import sys, torch
def f(): return {SGD}
g = lambda: {SGD}
if not sys.argv: {SGD}
sys.argv or {SGD}
[{SGD} for _ in ()]
sys.argv or (
    {SGD}
)
sys.argv and (
    {SGD}
)
{SGD}.__class__ and (lambda: 0)
"""


@on_each_python
def test_a_line_that_ran_does_not_vouch_for_a_part_that_it_can_skip(tmp_path, python):
    result = upgrade(committed(tmp_path, {"main.py": SHARED}), "--test", f"{python} main.py")
    assert "no test ran: 1\n   - main.py: 8\n" in result.stdout
    assert "of these ran:\n   - main.py: 2, 3, 4, 5, 6\n" in result.stdout


@pytest.mark.parametrize("name", ["bin/tool", "A.PY", "a.pyw", "a.ipynb", "new.py", "new/a.py"])
def test_nor_is_a_change_in_any_other_kind_of_file(tmp_path, name):
    text = json.dumps({"cells": [{"cell_type": "code", "source": SET}]})
    write(tmp_path, {} if "new" in name else {name: text if "nb" in name else f"#!python\n{SET}"})
    write(committed(tmp_path, {"main.py": "import torch\n"}), {name: SET} if "new" in name else {})
    for _ in range(2):  # The second run finds the fix made.
        result = upgrade(tmp_path, "--allow-dirty", "--test", MAIN)
        assert result.returncode == 0 and "verified" not in result.stdout
        assert f"   - {name}" in result.stdout.partition("no test ran")[2]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a(\n  1,\n  2,\n)\nb()\n", "a(\n  1,\n)\nb()\n", [(3, [1, 2])]),
        ("a()\nb()\nc()\n", "a()\nc()\n", []),
        ("b()\n", "with h():\n    b()\n", [(1, [1])]),
        ("", "def h():\n    'Text.'\n    c()\n", [(1, [1]), (3, [3])]),
        ("try: a()\nexcept E:\n  b()\n", "try: a()\nexcept F:\n  b()\n", [(2, [2])]),
        ("match a:\n case B():\n  c\n", "match a:\n case D():\n  c\n", [(2, [2])]),
        ("", "f(*(g(x) for x in y))\n", [(1, [1])]),
        ("x = a if b else c\n", "x = a if d else c\n", [(1, [1])]),
        ("x = a if b else c\n", "x = a if b else d\n", [(1, [1]), (1, [])]),
    ],
)
def test_changed_code(old, new, expected):
    assert changed_code(old.encode(), new.encode()) == expected


def test_a_file_that_the_tests_delete_is_no_error(tmp_path):
    files = {"logs/old.yaml": "a: 1\n", "logs/a.py": SET, "logs/vendor/b.py": "def (\n"}
    committed(tmp_path, files | {"main.py": "import torch\n"})
    result = upgrade(tmp_path, "--test", f"rm -rf logs && {MAIN}")
    assert result.returncode == 0 and "Left by hand: nothing" in result.stdout


def test_a_cell_of_pseudo_code_is_named_and_fails_nothing(tmp_path):
    cells = [{"cell_type": "code", "source": text} for text in ("with torch.no_grad():", SET)]
    committed(tmp_path, {"a.ipynb": json.dumps({"cells": cells}), "main.py": "import torch\n"})
    for options in ([], ["--hook"]):
        checked = torchfix(tmp_path, *options)
        assert checked.status == 1 and "a.ipynb:cell 2:3:17: TOR504" in checked.out
        assert "warning: a.ipynb: not checked: cell 1: cannot parse line 1" in checked.err
    result = upgrade(tmp_path, "--test", MAIN)
    assert result.returncode == 0 and "Left by hand: nothing" in result.stdout
    assert "Not checked in a.ipynb: cell 1: cannot parse line 1" in result.stdout
    assert b"list(" in git(tmp_path, "diff").stdout
