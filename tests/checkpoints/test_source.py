"""What the source shows of a checkpoint, and which loads get it."""

import ast
import json
import re

import pytest

from harness import FIXTURES, contents, fixed, git, torchfix, write
from saved_contents import CONTENTS, RESUME, project

NAMESPACE, PATHS = ["argparse.Namespace"], ["pathlib.PosixPath", "pathlib.WindowsPath"]
HEAD = "import argparse, pathlib, torch\nimport numpy as np\n"


def records(directory, *options):
    arguments = ["--select", "TOR501", "--wrap-loads", "auto", "--output-format", "json", *options]
    result = torchfix(directory, *arguments)
    assert result.status != 2, result.err
    return json.loads(result.out)


def allowed(directory, files, name="resume.py", *options):
    """The names at each load of one file, after the fix."""
    write(directory, {"resume.py": RESUME} | files)
    result = torchfix(directory, "--fix", "--select", "TOR501", *options)
    assert result.status != 2, result.err
    lists = re.findall(r"with _safe_globals\(([^)]*)\):", (directory / name).read_text())
    return [ast.literal_eval(f"[{re.sub('f(?=..__)', '', names)}]") for names in lists]


@pytest.mark.parametrize(("value", "outcome"), CONTENTS)
def test_outcome(tmp_path, value, outcome):
    found = records(write(tmp_path, project(value)))
    kinds = {record["fix"]["applicability"] if record["fix"] else "refused" for record in found}
    assert next((k for k in ("refused", "unsafe", "safe") if k in kinds), "plain") == outcome
    assert all(record["severity"] == "breaks" for record in found)


SAVER = "import torch\ndef save(state, path):\n    torch.save(state, path)\n"
PARSED = "argparse.ArgumentParser().parse_args()"
WAYS = {
    "an item set later": f"s = {{}}\ns['x'] = {PARSED}\ntorch.save(s, p)",
    "update": f"s = dict(a=1)\ns.update(x={PARSED})\ntorch.save(s, p)",
    "a list that grows": f"s = []\ns.append({PARSED})\ntorch.save({{'x': s}}, p)",
    "unpacked": f"s = {{'x': {PARSED}}}\ntorch.save({{**s}}, p)",
    "known arguments": "a, rest = argparse.ArgumentParser().parse_known_args()\n"
    "torch.save({'x': a}, p)",
    "an annotation": "def f(a: argparse.Namespace | None):\n    torch.save({'x': a}, p)",
    "a function in another file": f"from lib import save\nsave({{'x': {PARSED}}}, p)",
    "a wrapper with a star": "def save(*a, **k):\n    torch.save(*a, **k)\n"
    f"save({{'x': {PARSED}}}, p)",
    "keywords": f"def save(**k):\n    torch.save(k, p)\nsave(x={PARSED})",
    "a field of a base class": "class A:\n    def __init__(self, a): self.a = a\n"
    "class B(A):\n    def __init__(self, b): super().__init__(b)\n"
    f"    def save(self): torch.save({{'x': self.a}}, p)\nB({PARSED}).save()",
    "a state_dict of its own": "class A:\n    def __init__(self, a): self.a = a\n"
    f"    def state_dict(self): return {{'x': self.a}}\ntorch.save(A({PARSED}).state_dict(), p)",
    "a spawned worker": "def work(rank, a):\n    torch.save({'x': a}, p)\n"
    f"torch.multiprocessing.spawn(work, args=({PARSED},))",
    "only its name": f"{PARSED}\ndef f(args):\n    torch.save({{'x': args}}, p)",
    "a loop": f"for a in [{PARSED}]:\n    torch.save({{'x': a}}, p)",
    "recursion": f"def f(a):\n    return f(a) if a else a\ntorch.save({{'x': f({PARSED})}}, p)",
}


@pytest.mark.parametrize("way", WAYS)
def test_value_is_followed(tmp_path, way):
    assert allowed(tmp_path, {"train.py": HEAD + WAYS[way], "lib.py": SAVER}) == [NAMESPACE]


def test_each_call_of_a_function_keeps_its_own_argument(tmp_path):
    train = f"def same(a): return a\nsame({PARSED})\ntorch.save({{'x': same(np.ones(1))}}, p)"
    assert allowed(tmp_path, {"train.py": HEAD + train}) == [["numpy"]]


def test_only_the_option_that_is_saved_counts(tmp_path):
    train = """
parser = argparse.ArgumentParser()
parser.add_argument("--out-dir", type=pathlib.Path)
parser.add_argument("--rate", type=np.float32)
torch.save({"x": parser.parse_args().out_dir}, p)
"""
    assert allowed(tmp_path, {"train.py": HEAD + train}) == [PATHS]


TWO_SAVES = f"""{HEAD}
torch.save({{"args": {PARSED}}}, out / "last.pt")
torch.save(np.ones(2), f"{{out}}/data.pt")
"""


@pytest.mark.parametrize(
    ("load", "names"),
    [
        ("torch.load(os.path.join(folder, 'data.pt'))", ["numpy"]),
        ("torch.load(path)['args']", NAMESPACE),
        ("state = torch.load(path)\nstate.get('other')", NAMESPACE),
        ("torch.load(path)", [*NAMESPACE, "numpy"]),
        ("torch.load(path)['other']", []),
        ("torch.load('other.pt')", []),
        ("net.load_state_dict(torch.load(path))", []),
    ],
)
def test_pairing(tmp_path, load, names):
    files = {"train.py": TWO_SAVES, "resume.py": f"import torch\n{load}\n"}
    assert allowed(tmp_path, files) == [names]


def test_the_same_option_links_a_load_to_a_save(tmp_path):
    script = f"{TWO_SAVES}torch.save(range(1), args.cache)\ntorch.load(args.cache)\n"
    assert allowed(tmp_path, {"resume.py": script}) == [["builtins.range"]]


@pytest.mark.parametrize(
    "train",
    [
        "def new(): return defaultdict(int)\ntorch.save({'x': new()}, p)",
        "state = {'x': defaultdict(int)}\nstate['x'][0] += 1\ntorch.save(state, p)",
    ],
)
def test_a_defaultdict_that_others_can_reach_counts_as_filled(tmp_path, train):
    files = {"train.py": f"{HEAD}from collections import defaultdict\n{train}", "resume.py": RESUME}
    (record,) = records(write(tmp_path, files))
    assert "filled `defaultdict`" in record["message"]


@pytest.mark.parametrize(("key", "status"), [("'x'", 1), ("unknown", 0)])
def test_a_far_save_that_cannot_load_needs_a_link(tmp_path, key, status):
    far = HEAD + f"torch.save({{{key}: eval}}, p)"
    files = {"debug/dump.py": far, "app/train.py": HEAD + "torch.save({'x': 1}, p)"}
    result = torchfix(write(tmp_path, files | {"app/resume.py": RESUME}), "--fix")
    assert (result.status, "debug/dump.py" in result.out + result.err) == (status, True)


def test_a_far_save_that_cannot_load_lends_no_names(tmp_path):
    files = {
        "debug/dump.py": HEAD + f"torch.save([eval, {PARSED}], p)",
        "app/train.py": HEAD + "torch.save({'x': pathlib.Path()}, p)",
        "app/resume.py": RESUME,
    }
    assert allowed(tmp_path, files, "app/resume.py") == [PATHS]


@pytest.mark.parametrize(
    ("others", "saver", "path", "status"),
    [
        (0, "debug/dump.py", "p", 1),
        (200, "debug/dump.py", "p", 0),
        (200, "debug/dump.py", "'last.pt'", 1),
        (200, "dump.py", "p", 1),
    ],
)
def test_in_a_large_folder_the_only_save_needs_a_link_too(tmp_path, others, saver, path, status):
    files = {f"more/m{number}.py": "" for number in range(others)}
    files[saver] = HEAD + f"torch.save([eval], {path})"
    files["resume.py"] = HEAD + "state = torch.load('last.pt')\n"
    result = torchfix(write(tmp_path, files), "--fix")
    assert (result.status, saver in result.out + result.err) == (status, True)


def test_a_message_credits_a_save_only_with_its_own_names(tmp_path):
    files = {"a.py": HEAD + f"torch.save({{'x': {PARSED}}}, p)", "resume.py": RESUME}
    files["b.py"] = HEAD + "torch.save({'x': pathlib.Path()}, p)"
    [record] = records(write(tmp_path, files))
    assert "refuses `argparse.Namespace`, which a.py saves" in record["message"]
    assert allowed(tmp_path, {}) == [NAMESPACE + PATHS]


def test_a_long_list_of_classes_is_whole_only_in_the_fix(tmp_path):
    names = [f"C{number}" for number in range(25)]
    classes = "".join(f"class {name}(torch.nn.Module): pass\n" for name in names)
    save = f"torch.save({{'x': [{'(), '.join(names)}()]}}, p)"
    files = {"net.py": f"import torch\n{classes}def save(p):\n    {save}", "resume.py": RESUME}
    assert "and 15 more, which a file can" in torchfix(write(tmp_path, files)).out
    [listed] = allowed(tmp_path, {}, "resume.py", "--unsafe-fixes")
    assert set(listed) >= {f"net.{name}" for name in names}


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("if isinstance(a, Options): pass\n    else: SAVE", PATHS),
        ("if isinstance(a, (Options, int)): return\n    SAVE", PATHS),
        ("if not isinstance(a, Options): SAVE", PATHS),
        ("if isinstance(a, Options): SAVE", ["net.Options", *PATHS]),
        ("if isinstance(a, Options): return\n    a = Options()\n    SAVE", ["net.Options"]),
    ],
)
def test_a_class_that_a_test_rules_out_is_not_saved(tmp_path, body, names):
    head = HEAD + "import dataclasses\n@dataclasses.dataclass\nclass Options: pass\n"
    body = body.replace("SAVE", "torch.save({'x': a}, p)")
    source = f"{head}def f(a: Options | pathlib.Path):\n    {body}"
    assert allowed(tmp_path, {"net.py": source}) == [names]


def test_class_in_a_namespace_package_has_its_full_name(tmp_path):
    files = {
        "ns/p/__init__.py": "from .kinds import Mode\n",
        "ns/p/kinds.py": "import enum\nclass Mode(enum.Enum):\n    A = 1\n",
        "train.py": HEAD + "from ns.p import Mode\ntorch.save({'x': Mode.A}, p)",
    }
    assert allowed(tmp_path, files) == [["ns.p.kinds.Mode"]]


def test_saves_in_tests_count_only_there(tmp_path):
    test = HEAD + "def test_it(p):\n    torch.save(np.ones(1), p)\n    torch.load(p)\n"
    assert allowed(tmp_path, {"test_it.py": test}) == [[]]
    assert allowed(tmp_path, {}, "test_it.py") == [["numpy"]]


@pytest.mark.parametrize(("key", "names"), [("x", ["numpy"]), ("y", [])])
def test_another_sub_project_counts_only_with_a_link(tmp_path, key, names):
    files = {"a/setup.py": "", "a/train.py": HEAD + f"torch.save({{'{key}': np.ones(1)}}, p)"}
    files |= {"b/setup.py": "", "b/resume.py": RESUME, "setup.py": ""}
    assert allowed(tmp_path, files, "b/resume.py") == [names]


def test_a_later_need_joins_the_block_that_is_there(tmp_path):
    files = {"train.py": HEAD + f"torch.save({{'x': {PARSED}}}, p)"}
    assert allowed(tmp_path, files) == [NAMESPACE]
    write(tmp_path, {"train.py": HEAD + f"torch.save({{'x': [{PARSED}, range(1)]}}, p)"})
    assert torchfix(tmp_path, "--fix").status == 0
    text = (tmp_path / "resume.py").read_text()
    assert "with _safe_globals('argparse.Namespace', 'builtins.range'):" in text
    assert text.count("with _safe_globals") == 1


@pytest.mark.parametrize(
    ("name", "use", "what"),
    [
        ("net", "net.eval()", "a whole model"),
        ("o", "o.zero_grad(), o.step()", "an optimiser"),
        ("scheduler", "scheduler.step()", "scheduler object"),
    ],
)
def test_an_unknown_value_is_told_by_its_use(tmp_path, name, use, what):
    train = f"{HEAD}def f({name}):\n    {use}\n    torch.save({{'x': {name}}}, p)\n"
    (record,) = records(write(tmp_path, {"train.py": train, "resume.py": RESUME}))
    assert what in record["message"]


def test_the_users_own_allowlist_counts(tmp_path):
    load = "with torch.serialization.safe_globals([argparse.Namespace]):\n    torch.load(p)\n"
    assert records(write(tmp_path, {"a.py": f"{HEAD}torch.save({PARSED}, p)\n{load}"})) == []


def test_a_retry_without_the_restriction_needs_no_remedy(tmp_path):
    load = "try: torch.load(p)\nexcept Exception: torch.load(p, weights_only=False)\n"
    assert records(write(tmp_path, {"a.py": f"{HEAD}torch.save(eval, p)\n{load}"})) == []


def test_model_with_layers_that_cannot_be_listed_stays_a_finding(tmp_path):
    train = """
class Net(torch.nn.Module):
    def __init__(self, name):
        self.layer = eval(name)()
torch.save({"x": Net("a")}, p)
"""
    allowed(tmp_path, {"train.py": HEAD + train}, "resume.py", "--unsafe-fixes")
    (record,) = records(tmp_path)
    assert "--checkpoints" in record["no_fix_reason"]


def test_class_whose_import_runs_a_script_is_unsafe(tmp_path):
    options = f"{HEAD}import enum\nclass Mode(enum.Enum):\n    A = 1\nargs = {PARSED}\n"
    train = "import torch, options\ntorch.save({'x': options.Mode.A}, p)"
    write(tmp_path, {"options.py": options, "train.py": train, "resume.py": RESUME})
    assert [record["fix"]["applicability"] for record in records(tmp_path)] == ["unsafe"]


@pytest.mark.parametrize(("saved", "said"), [("torch.ones(1)", 0), ("unknown()", 1)])
def test_summary_says_once_that_contents_are_not_seen(tmp_path, saved, said):
    files = {"a.py": RESUME, "b.py": RESUME, "c.py": f"{HEAD}torch.save({{'x': {saved}}}, p)"}
    write(tmp_path, files)
    for options in (["--wrap-loads=auto"], ["--fix"], []):  # Also where nothing is left to fix.
        result = torchfix(tmp_path, *options)
        assert (result.status, result.err.count("--checkpoints")) == (0, said)


def test_deep_chain_of_values_is_given_up_quietly(tmp_path):
    chain = "".join(f"x{n + 1} = x{n} + x{n}\n" for n in range(3000))
    assert allowed(tmp_path, {"train.py": f"{HEAD}x0 = 1\n{chain}torch.save(x3000, p)"}) == [[]]


@pytest.mark.parametrize(
    ("files", "name", "line"),
    [
        ({"p/__init__.py": "", "p/a.py": RESUME}, "p/a.py", "from ._safe_load"),
        ({"p/__init__.py": "", "p/q/__init__.py": "", "p/q/a.py": RESUME}, "p/q/a.py", "from .._"),
        ({"src/p/__init__.py": "", "src/p/a.py": "import p\n" + RESUME}, "src/p/a.py", "from p._"),
        ({"src/__init__.py": "", "src/p/__init__.py": RESUME}, "src/p/__init__.py", "from ._"),
        ({"p/__init__.py": RESUME, "a.py": "import p\n" + RESUME}, "a.py", "from p._safe_load"),
        (
            {"n/p/__init__.py": RESUME, "bin/a.py": "import n.p\n" + RESUME},
            "bin/a.py",
            "from n.p._",
        ),
        ({"p/__init__.py": RESUME, "demo/a.py": "import p\n" + RESUME}, "demo/a.py", None),
        ({"p/__init__.py": "", "p/a.py": RESUME, "p/run.py": "import a"}, "p/a.py", None),
        ({"p/__init__.py": "", "p/a.py": RESUME + "if __name__ == '__main__': 0"}, "p/a.py", None),
        ({"p/__init__.py": "", "p/a.py": RESUME, "p/_safe_load.py": "mine = 1"}, "p/a.py", None),
        ({"__init__.py": "", "a.py": RESUME}, "a.py", None),
        ({".buckconfig": "", "p/__init__.py": "", "p/a.py": RESUME}, "p/a.py", None),
        ({"b/MODULE.bazel": "", "b/p/__init__.py": RESUME}, "b/p/__init__.py", None),
        ({"a-b/__init__.py": "", "a-b/p/__init__.py": RESUME}, "a-b/p/__init__.py", "from ._"),
    ],
)
def test_where_the_helper_goes(tmp_path, files, name, line):
    torchfix(write(tmp_path, files | {"setup.py": ""}), "--fix")
    text = (tmp_path / name).read_text()
    assert (line or "def _safe_globals") in text
    if line:
        assert len(text.splitlines()) - len(files[name].splitlines()) <= 4
        assert len(list(tmp_path.rglob("_safe_load.py"))) == 1


def test_files_fixed_one_at_a_time_end_as_in_one_run(tmp_path):
    write(tmp_path, contents(FIXTURES / "before/TOR501/fix_package"))
    for name in ("shop/serve.py", "train.py", "shop/io/checkpoints.py"):
        assert torchfix(tmp_path, "--fix", name).status == 0
    assert contents(tmp_path) == contents(FIXTURES / "after/TOR501/fix_package")


def test_each_branch_brings_the_helper_and_they_merge(tmp_path):
    files = {"p/__init__.py": "", "p/a/__init__.py": RESUME, "p/b/__init__.py": RESUME}
    git(write(tmp_path, files), "init")
    git(tmp_path, "config", "user.name", "test")
    git(tmp_path, "config", "user.email", "test@example.com")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "start")
    result = torchfix(tmp_path, "split", "--by", "directory", "--depth", "2", "--out", "../out")
    assert result.status != 2, result.err
    for branch in ("torchfix/p-a", "torchfix/p-b"):
        assert b"def _safe_globals" in git(tmp_path, "show", f"{branch}:p/_safe_load.py").stdout
        git(tmp_path, "merge", "--no-edit", branch)
    assert torchfix(tmp_path).status == 0


@pytest.mark.parametrize("key", ["wrap-loads", "nested-tensors"])
@pytest.mark.parametrize("flag", ["--wrap-loads", "--nested-tensors"])
def test_option_under_either_name(tmp_path, key, flag):
    write(tmp_path, {"pyproject.toml": f'[tool.torchfix]\n{key} = "never"\n'})
    assert fixed(tmp_path, RESUME) == RESUME
    assert fixed(tmp_path, RESUME, flag, "always") != RESUME


def test_in_a_collection_of_programs_a_load_is_paired_within_its_own(tmp_path, monkeypatch):
    """The first savers by name are all of other programs."""
    files = {f"a{n}/train.py": f"{HEAD}torch.save(pathlib.Path(), path)\n" for n in range(201)}
    files["z/train.py"] = f"{HEAD}torch.save(argparse.Namespace(), path)\n"
    files["z/tools/resume.py"] = f"{HEAD}state = torch.load(path)\n"
    for module in ("checkpoints.source.saves", "rules.loading._pairing"):
        monkeypatch.setattr(f"torchfix_codemods.{module}.LARGE_FOLDER", 100)
    assert allowed(tmp_path, files, "z/tools/resume.py") == [NAMESPACE]
