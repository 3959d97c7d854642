import json

import pytest

from harness import git, torchfix, write

SGD = "torch.optim.SGD(set(net.parameters()))"
SGD_FIXED = SGD.replace("set(", "list(")


def notebook(*sources, as_lines=True, language="python", **layout):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": [f"Prose: {SGD}"]}]
    for source in sources:
        text = source.splitlines(keepends=True) if as_lines else source
        output = {"name": "stdout", "output_type": "stream", "text": ['é "source": ["x"]']}
        cells.append({"cell_type": "code", "outputs": [output], "source": text, "metadata": {}})
    metadata = {"kernelspec": {"language": language}, "number": 1.50}
    whole = {"metadata": metadata, "cells": cells, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, **{"indent": 1, "ensure_ascii": False} | layout) + "\n"


def cells_after_fix(directory, *sources, options=()):
    result = torchfix(write(directory, {"a.ipynb": notebook(*sources)}), "--fix", *options)
    assert result.status != 2, result.err
    assert torchfix(directory, "--diff", *options).out == ""
    cells = json.loads((directory / "a.ipynb").read_bytes())["cells"][1:]
    return ["".join(cell["source"]) for cell in cells]


def test_finding_names_its_cell(tmp_path):
    write(tmp_path, {"a.ipynb": notebook("import torch", f"%%time\nx = 1\ny = {SGD}")})
    assert torchfix(tmp_path).out.startswith("a.ipynb:cell 3:3:21: TOR504 [*] ")
    (record,) = json.loads(torchfix(tmp_path, "--output-format", "json").out)
    assert (record["cell"], record["location"]) == (3, {"row": 3, "column": 21})


@pytest.mark.parametrize(
    "layout",
    [{}, {"as_lines": False}, {"indent": None}, {"indent": "\t"}, {"ensure_ascii": True}],
    ids=str,
)
@pytest.mark.parametrize(
    "save",
    [str.encode, lambda t: t.replace("\n", "\r\n").encode(), lambda t: t.encode("utf-8-sig")],
    ids=["plain", "crlf", "bom"],
)
def test_only_the_edited_source_changes(tmp_path, layout, save):
    before, after = (
        save(notebook("import torch\n", f"\n# é\n{line}  # ü\n\n", "x = 1", **layout))
        for line in (SGD, SGD_FIXED)
    )
    fixed, patched = (write(tmp_path / name, {"a.ipynb": before}) for name in ("f", "p"))
    assert torchfix(fixed, "--fix").status == 0
    git(patched, "apply", stdin=torchfix(patched, "--diff").raw)
    assert (fixed / "a.ipynb").read_bytes() == (patched / "a.ipynb").read_bytes() == after


def test_spelling_of_kept_lines_and_a_cells_own_line_ends_stay(tmp_path):
    def saved(line):
        return notebook(f"import torch  # a < b\r\n{line}\r\n").replace("<", "\\u003c")

    torchfix(write(tmp_path, {"a.ipynb": saved(SGD)}), "--fix")
    assert (tmp_path / "a.ipynb").read_text("utf-8") == saved(SGD_FIXED)


@pytest.mark.parametrize(
    "other",
    [
        "%matplotlib inline",
        "!pip install 'torch>=2' \\\n    numpy  # it's (open",
        "files = !ls",
        'd["k=1"], e.f = !ls',
        "took: str = %time f()",
        "net.eval()?",
        ",print a b",
        "pip install -U torch",
        "timeit net(1)",
        "uv pip install torch",
        "a, b = %sx echo )",
        "if net:\n    !echo {net}\nelse:\n    %cd ..",
        "torch.load?",
        "??torch.nn",
        "rest = (7\n  % 2\n  != 1)",
        'text = """\n!not a command\n%neither\n"""',
        "await net.ready()",
    ],
)
def test_magics_are_tolerated_and_kept(tmp_path, other):
    cells = cells_after_fix(tmp_path, other, f"import torch\n{other}\n{SGD}")
    assert cells == [other, f"import torch\n{other}\n{SGD_FIXED}"]


@pytest.mark.parametrize(
    "other",
    ["%%bash\nif [ x ]; then", "%%capture\n%%bash\nls -l a", "%%!\nls a", "cd ..", "ls", ""],
)
def test_cells_that_are_not_python_are_passed_over(tmp_path, other):
    assert cells_after_fix(tmp_path, other, f"import torch\n{SGD}")[1].endswith(SGD_FIXED)


@pytest.mark.parametrize("line", ["env = 1", "run (1)", "cat - 1", "ls if ls else 0"])
def test_variable_named_like_a_command_is_python(tmp_path, line):
    assert cells_after_fix(tmp_path, f"{line}\nimport torch\n{SGD}")[0].endswith(SGD_FIXED)


@pytest.mark.parametrize("start", ["%%timeit\n", "%%writefile train.py\n", "  "])
def test_cell_that_runs_apart_is_reported_and_not_edited(tmp_path, start):
    assert cells_after_fix(tmp_path, "import torch", start + SGD)[1] == start + SGD
    place = "1:19" if start == "  " else "2:17"
    assert f"cell 3:{place}: TOR504" in torchfix(tmp_path).out


def test_imports_go_where_the_notebook_has_its_own(tmp_path):
    untouched = ["torch.__version__", "%%timeit\n1"]
    loading = '%%time\nx = torch.load("a")'
    first, *cells, last = cells_after_fix(tmp_path, "import torch", *untouched, loading)
    assert cells == untouched
    assert first.startswith("import torch\nfrom torch._dynamo")
    assert last.startswith("%%time\nwith torch.serialization.safe_globals(")


def test_hiding_the_value_that_a_cell_shows_is_unsafe(tmp_path):
    shown, fed, muted = "torch.load(p).keys()", "net.restore(torch.load(p))", "torch.load(p);"
    cells = cells_after_fix(tmp_path, "import torch", shown, fed, muted)
    assert [cell.startswith("with") for cell in cells[1:]] == [False, True, True]
    assert "no longer shows" in torchfix(tmp_path).out


def test_switch_has_no_launcher_to_move_to(tmp_path):
    cell = 'import os\nos.environ["TORCH_DIST_USE_NCCL2"] = "0"'
    assert cells_after_fix(tmp_path, cell) == [cell]
    assert [path.name for path in tmp_path.iterdir()] == ["a.ipynb"]


def test_broken_cell_is_named_and_the_rest_is_fixed(tmp_path):
    write(tmp_path, {"a.ipynb": notebook("import torch", "%%time\nx = 1\ndef f(:", SGD)})
    result = torchfix(tmp_path, "--fix")
    assert result.status == 0
    assert "warning: a.ipynb: not checked: cell 3: cannot parse line 3" in result.err
    assert SGD_FIXED in (tmp_path / "a.ipynb").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "invalid JSON"),
        (notebook(SGD)[:-40], "invalid JSON"),
        ('{"worksheets": []}', "format 4"),
        ("[]", "format 4"),
        ('{"cells": [{"cell_type": "Code"}]}', "cell 1: unknown cell type 'Code'"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1: its source is not text"),
        ("[" * 200_000, "nested deeper"),
    ],
    ids=range(7),
)
def test_bad_notebook_is_named(tmp_path, text, cause):
    result = torchfix(write(tmp_path, {"a.ipynb": text}))
    assert result.status == 2
    assert result.err.startswith("error: a.ipynb: ")
    assert cause in result.err


def test_other_language(tmp_path):
    assert torchfix(write(tmp_path, {"a.ipynb": notebook("x <- c(1", language="R")})).status == 0


def test_outputs_do_not_count_against_the_size_of_source(tmp_path):
    large = notebook("import torch", SGD).replace("é", "A" * 3_000_000)
    assert "TOR504" in torchfix(write(tmp_path, {"a.ipynb": large})).out


def test_add_noqa(tmp_path):
    write(tmp_path, {"a.ipynb": notebook("import torch", f"%ls\n{SGD}")})
    assert torchfix(tmp_path, "--add-noqa").status == 0
    expected = notebook("import torch", f"%ls\n{SGD}  # noqa: TOR504")
    assert (tmp_path / "a.ipynb").read_text("utf-8") == expected


def test_directives_stay_at_the_top_of_their_cell(tmp_path):
    exported = "#| export\n#| eval: false\ndef f(p):\n    return torch.load(p)"
    cells = cells_after_fix(tmp_path, "#| export\nimport torch", "#| hide\nimport os", exported)
    assert cells[2].startswith("#| export\n#| eval: false\ndef f(p):\n    with torch")
    assert cells[0].startswith("#| export\nimport torch\nfrom torch._dynamo")


@pytest.mark.parametrize(
    "cells",
    [
        ["#| hide\nimport torch\nx = torch.load(p)", "#| export\nimport torch\ny = torch.load(p)"],
        ["import torch", "x = torch.load(p)", "%reset -f", "import torch", "y = torch.load(p)"],
    ],
)
def test_imports_that_later_cells_would_lack_are_not_added(tmp_path, cells):
    fixed = cells_after_fix(tmp_path, *cells)
    assert fixed[0] == cells[0]
    assert "safe_globals" in fixed[-1]
    assert torchfix(tmp_path).out.count("would go in cell") == 1


def test_reloading_torch_in_another_cell(tmp_path):
    write(tmp_path, {"a.ipynb": notebook("import importlib, torch", "importlib.reload(torch)")})
    assert torchfix(tmp_path).out.startswith("a.ipynb:cell 3:1:1: TOR520 ")


def test_stacked_magics_that_run_in_place_are_fixed(tmp_path):
    heading = "%%capture\n%%time\n"
    assert cells_after_fix(tmp_path, "import torch", heading + SGD)[1] == heading + SGD_FIXED


def test_pasted_session_is_checked_and_not_edited(tmp_path):
    cells = [">>> import torch", f">>> import torch\n>>> {SGD}"]
    assert cells_after_fix(tmp_path, *cells) == cells
    assert "2:21: TOR504" in torchfix(tmp_path).out
