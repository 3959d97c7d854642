"""What the rules make of a trace."""

import argparse
import collections
import io
import json
import pickle

import pytest

from harness import git, torchfix, write
from torchfix_codemods.checkpoints.pickles import walk
from traces import made_up

AUTO = ("--trace", "run.trace", "--wrap-loads", "auto")
LOAD = "import torch\n\n\ndef read(path):\n    return torch.load(path)\n"
NAMESPACE = argparse.Namespace(lr=1)


def holding(value, protocol=2, **facts):
    summary = walk(io.BytesIO(pickle.dumps(value, protocol))).summary()
    return {"format": "zip", "restricted": True, **summary, **facts}


def traced_load(directory, value=NAMESPACE, source=LOAD, **facts):
    write(directory, {"a.py": source})
    made_up(directory, "load", ("a.py", "return"), **holding(value, **facts))
    return directory


def findings(directory, *options):
    result = torchfix(directory, *AUTO, "--output-format", "json", *options)
    assert result.status != 2, result.err
    return json.loads(result.out)


def after(directory, *options, name="a.py"):
    result = torchfix(directory, "--fix", *AUTO, *options)
    assert result.status != 2, result.err
    text = (directory / name).read_text()
    torchfix(directory, "--fix", *AUTO, *options)
    assert (directory / name).read_text() == text
    return text


@pytest.mark.parametrize("restricted", [True, None], ids=["new torch", "old torch"])
def test_a_load_gets_what_its_file_needed(tmp_path, restricted):
    traced_load(tmp_path, restricted=restricted)
    assert torchfix(tmp_path, "--wrap-loads", "auto").status == 0
    assert 'safe_globals([(argparse.Namespace, "argparse.Namespace")]):' in after(tmp_path)
    assert findings(tmp_path) == []


@pytest.mark.parametrize("facts", [{"value": {"a": 1}}, {"restricted": False}])
def test_a_load_that_needed_nothing_is_left_alone(tmp_path, facts):
    assert findings(traced_load(tmp_path, **facts)) == []


@pytest.mark.parametrize(
    ("value", "why"), [(collections.deque([1]), "cannot fill"), (eval, "can run code")]
)
def test_a_file_that_no_allowlist_helps_keeps_a_finding(tmp_path, value, why):
    assert after(traced_load(tmp_path, value), "--unsafe-fixes") == LOAD
    (finding,) = findings(tmp_path)
    assert why in finding["no_fix_reason"]


def test_a_name_in_a_trace_never_becomes_code(tmp_path):
    traced_load(tmp_path, names=['a");print("b c'])
    assert after(tmp_path, "--unsafe-fixes") == LOAD


def test_a_load_in_another_package_is_wrapped_at_its_caller(tmp_path):
    source = "import zoo\n\n\ndef read(path):\n    return zoo.restore(path)\n"
    assert findings(traced_load(tmp_path / "plain", {}, source), "--wrap-loads", "always") == []
    wrapped = after(traced_load(tmp_path, source=source, through="zoo"))
    assert wrapped.endswith('"argparse.Namespace")]):\n        return zoo.restore(path)\n')


def test_a_save_completes_only_its_own_function(tmp_path):
    saver = "class {0}:\n    def keep(self, x):\n        torch.save(x, '{0}.pt')\n"
    loads = "import torch\n\ntorch.load('A.pt')\ntorch.load('B.pt')\n"
    write(
        tmp_path, {"s.py": "import torch\n" + saver.format("A") + saver.format("B"), "a.py": loads}
    )
    made_up(tmp_path, "save", ("s.py", "'B.pt'"), **holding(NAMESPACE))
    assert [finding["location"]["row"] for finding in findings(tmp_path)] == [4]


def test_a_protocol_is_dropped_only_if_a_restricted_load_read_the_file(tmp_path):
    saver = "import torch\n\ntorch.save(state, path, pickle_protocol=4)\n"
    write(tmp_path, {"s.py": saver})
    made_up(tmp_path, "save", ("s.py", "torch.save"), **holding(NAMESPACE, 4))
    assert findings(tmp_path) == []
    traced_load(tmp_path, protocol=4)
    assert [f["filename"] for f in findings(tmp_path)] == ["a.py", "s.py"]
    assert after(tmp_path, name="s.py") == saver
    assert after(tmp_path, "--unsafe-fixes", name="s.py").endswith("torch.save(state, path)\n")


@pytest.mark.parametrize(
    ("edited", "is_trusted"),
    [
        ("# A comment.\n\n" + LOAD, True),
        (LOAD.replace("\n", "\r\n").replace("    ", "\t"), True),
        ("\ufeff" + LOAD, True),
        (LOAD.replace("load(path)", "load(other)"), False),
        (LOAD + "\n\ndef again(path):\n    return torch.load(path)\n", False),
    ],
    ids=["moved", "CRLF and tabs", "BOM", "changed", "copied"],
)
def test_a_record_is_trusted_while_its_line_can_be_told(tmp_path, edited, is_trusted):
    write(traced_load(tmp_path), {"a.py": edited})
    result = torchfix(tmp_path, *AUTO)
    assert ("TOR501" in result.out) == is_trusted
    assert ("not trusted at 1 line that changed" in result.err) != is_trusted


HANDLED = "def f():\n    try:\n        work()\n    except RuntimeError:\n        {}\n"


def changed_error(directory, inner, new="TypeError"):
    outer = HANDLED.format("pass").replace("work()", "f()")
    write(directory, {"a.py": inner, "b.py": outer})
    places = ("a.py", "work()"), ("b.py", "    f()")
    made_up(directory, "changed-error", *places, old="RuntimeError", new=new)
    return directory


@pytest.mark.parametrize(
    ("inner", "files"),
    [
        (HANDLED.format("pass"), ["a.py"]),
        (HANDLED.format("raise"), ["a.py", "b.py"]),
        (HANDLED.format("raise KeyError"), ["a.py"]),
        (HANDLED.format("if 'out of memory' not in text(): raise"), ["b.py"]),
        (HANDLED.format("pass").replace("RuntimeError", "Exception"), []),
        (HANDLED.format("pass").replace("RuntimeError", "KeyError"), ["b.py"]),
    ],
)
def test_only_the_handlers_that_the_error_reaches_are_widened(tmp_path, inner, files):
    found = findings(changed_error(tmp_path, inner))
    assert [(f["filename"], f["code"]) for f in found] == [(name, "TOR503") for name in files]
    torchfix(tmp_path, "--fix", *AUTO)
    assert findings(tmp_path) == []


def test_a_rival_handler_stops_the_fix(tmp_path):
    inner = HANDLED.format("pass\n    except TypeError:\n        pass")
    (finding,) = findings(changed_error(tmp_path, inner))
    assert "line 6 also has a claim" in finding["no_fix_reason"]


def test_a_change_beyond_the_target_is_not_reported(tmp_path):
    assert findings(changed_error(tmp_path, HANDLED.format("pass"), "ValueError")) == []
    assert "except (RuntimeError, ValueError):" in after(tmp_path, "--target", "2.16")


@pytest.mark.parametrize(
    ("line", "name", "fixed"),
    [
        ("o = Warm(torch.optim.SGD(pick(m), lr=1))", "torch.optim.sgd.SGD", "SGD(list(pick(m)),"),
        ("o = Warm(make(pick(m), lr=1))", "torch.optim.sgd.SGD", "make(list(pick(m)),"),
        (
            "o = torch.optim.SGD(set(m.parameters()))",
            "torch.optim.sgd.SGD",
            "(list(m.parameters()))",
        ),
        ("o = make(pick(m))", "torch.optim.sgd.SGD", "o = make(pick(m))"),
        ("o = make(chosen)", "lion.Lion", "o = make(chosen)"),
    ],
)
def test_a_set_becomes_a_list_where_its_place_is_sure(tmp_path, line, name, fixed):
    write(tmp_path, {"a.py": f"import torch\n\n{line}\n"})
    made_up(tmp_path, "optimizer-set", ("a.py", line), name=name, parameter="params")
    made_up(tmp_path, "warning", ("a.py", line), category="FutureWarning", text="sets")
    assert [finding["code"] for finding in findings(tmp_path)] == ["TOR504"]
    assert fixed in after(tmp_path)


START = "import torch\n\n\ndef start(backend):\n    torch.distributed.init_process_group(backend)\n"


@pytest.mark.parametrize(
    ("gpus", "applicability", "expected"),
    [
        ([(3, None), (2, 2)], "safe", "torch.cuda.current_device()"),
        ([(3, None)], "unsafe", "torch.cuda.current_device()"),
        ([(None, 3)], None, "a traced process used GPU 3, but NCCL in PyTorch 2.15 picks 0"),
        ([(3, None), (None, None)], None, "used GPU 3"),
        ([(None, 0)], "safe", "LOCAL_RANK"),
    ],
)
def test_the_traced_gpus_decide_the_fix(tmp_path, gpus, applicability, expected):
    write(tmp_path, {"a.py": START})
    for selected, later in gpus:
        facts = {"bound": False, "default": 0, "selected": selected, "later": later}
        made_up(tmp_path, "nccl-group", ("a.py", "init_"), **facts)
    (finding,) = findings(tmp_path)
    assert (finding["fix"] or {}).get("applicability") == applicability
    assert expected in (finding["no_fix_reason"] or after(tmp_path, "--unsafe-fixes"))


def test_a_group_that_another_package_starts_on_the_wrong_gpu_is_reported(tmp_path):
    write(tmp_path, {"a.py": "import engine\n\nengine.start()\nengine.restart()\n"})
    for call, selected in ((".start", 1), (".restart", 0)):
        facts = {"bound": False, "default": 0, "selected": selected, "later": None}
        made_up(tmp_path, "nccl-group", ("a.py", call), through="engine", **facts)
    assert [(f["code"], f["location"]["row"]) for f in findings(tmp_path)] == [("TOR502", 3)]


@pytest.mark.parametrize(
    ("line", "name", "through", "expected"),
    [
        ("getattr(torch, name)(x)", "torch.symeig", "", ["traced-error"]),
        ("torch.symeig(x)", "torch.symeig", "", ["removed-name"]),
        ("getattr(torch, name)(x)  # noqa: TOR001", "torch.symeig", "", []),
        ("getattr(torch, name)(x)", "torch.never_was", "", []),
        ("getattr(torch, name)(x)", "", "", []),
        ("import old_models", "torch._six", "old_models", ["traced-error"]),
    ],
)
def test_an_error_is_reported_once_if_the_index_knows_it(tmp_path, line, name, through, expected):
    write(tmp_path, {"a.py": f"import torch\n\n{line}\n"})
    made_up(tmp_path, "failure", ("a.py", line), through=through, error="Error", name=name)
    assert [finding["name"] for finding in findings(tmp_path)] == expected


def test_a_warning_is_left_alone_if_it_is_expected_or_another_package_s(tmp_path):
    write(tmp_path, {"a.py": "with pytest.warns(Warning):\n    one()\ntwo()\nthree()\n"})
    for call, through in (("one", ""), ("two", "zoo"), ("three", "")):
        made_up(tmp_path, "warning", ("a.py", call), through=through, category="W", text="old")
    assert [finding["location"]["row"] for finding in findings(tmp_path)] == [4]


def test_several_traces_serve_check_plan_and_split_from_any_folder(tmp_path):
    project = traced_load(tmp_path / "project")
    write(project, {"sub/b.py": HANDLED.format("pass"), ".gitignore": "*.trace\n"})
    facts = {"old": "RuntimeError", "new": "TypeError"}
    made_up(project, "changed-error", ("sub/b.py", "work()"), file_name="two.trace", **facts)
    for arguments in (["init"], ["config", "user.name", "a"], ["config", "user.email", "a@a.test"]):
        git(project, *arguments)
    git(project, "add", ".")
    git(project, "commit", "-m", "start")
    both = [f"--trace={project / name}" for name in ("run.trace", "two.trace")]
    for output in (torchfix(tmp_path, "project", *both), torchfix(project, "plan", *both)):
        assert "argparse.Namespace" in output.out and "TOR503" in output.out
    assert both[1] in torchfix(project, "plan", *both).out
    assert "TOR503" in torchfix(project / "sub", *both).out
    assert torchfix(project, "split", "--by=rule", "--out", tmp_path / "prs", *both).status == 0
    branches = git(project, "log", "--all", "--patch").stdout.decode()
    assert '"argparse.Namespace"' in branches and "(RuntimeError, TypeError)" in branches


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda text: "", "not a trace"),
        (lambda text: b"\xff\xfe\0", "not a trace"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "its format has version 2"),
        (lambda text: text.replace('"torch",', '"torch"'), "line 2 is damaged"),
        (lambda text: text.replace('"protocol": 2', '"protocol": "2"'), "line 3 is damaged"),
        (lambda text: text.replace('"names": [', '"names": [1, '), "line 3 is damaged"),
        (lambda text: text.replace('"a.py"', '"../a.py"'), "line 3 is damaged"),
        (lambda text: text + "[" * 100_000 + "\n", "line 4 is damaged"),
        (lambda text: text.replace('"a.py"', '"z/z.py"'), "none of the files that it names"),
    ],
)
def test_a_damaged_trace_gets_a_clear_error(tmp_path, damage, error):
    write(tmp_path, {"run.trace": damage((traced_load(tmp_path) / "run.trace").read_text())})
    result = torchfix(tmp_path, "--fix", *AUTO)
    assert result.status == 2 and f"--trace: run.trace: {error}" in result.err
    assert (tmp_path / "a.py").read_text() == LOAD


def test_a_trace_that_git_or_an_editor_saved_again_is_read(tmp_path):
    text = (traced_load(tmp_path) / "run.trace").read_text() + '{"kind": "from-a-later-release"}\n'
    write(tmp_path, {"run.trace": "\ufeff" + text.replace("\n", "\r\n") * 2})
    assert len(findings(tmp_path)) == 1
