"""Which loads get which names, and which are left alone."""

import shutil

import pytest

from former_helpers import released_helper
from harness import FIXTURES, fixed, git, torchfix, write
from load_fixes import HEAD, NAMESPACE, NESTED, PARSED, PATHS, RANGE, allowed, fixed_text, records
from saved_contents import RESUME

TWO_SAVES = f"""{HEAD}
torch.save({{"args": {PARSED}, "model": 1}}, out / "last.pt")
torch.save(range(2), f"{{out}}/data_{{n}}.pt")
"""
SAVES_ARGUMENTS = {"train.py": f"{HEAD}torch.save({{'x': {PARSED}}}, p)\n"}
SAVES_PLAIN = {"train.py": HEAD + "torch.save({'x': torch.ones(1)}, p)\n"}
USES_NESTED = {"batch.py": "import torch\nrows = torch.nested.nested_tensor([])\n"}
WRAPPER = "def read(path):\n    return torch.load(path)\n"


@pytest.mark.parametrize(
    ("load", "names", "severity"),
    [
        ("torch.load(os.path.join(folder, 'data_%d.pt' % n))", RANGE, "breaks"),
        ("torch.load(path)['args']", NAMESPACE, "breaks"),
        ("state = torch.load(path)\nstate.get('args')", NAMESPACE, "breaks"),
        ("def use(state): return state['args']\nuse(torch.load(path))", NAMESPACE, "breaks"),
        (WRAPPER + "read(given)['args']", NAMESPACE, "breaks"),
        (WRAPPER + "read('runs/last.pt')", NAMESPACE, "breaks"),
        ("torch.load(path)['model']", NAMESPACE, "warns"),
        ("torch.load('best.pt')['args']", NAMESPACE, "warns"),
        ("torch.load(path, weights_only=flag)['args']", NAMESPACE, "warns"),
        ("torch.load(path, weights_only=True)['args']", NAMESPACE, "breaks"),
        ("torch.load(path, weights_only=True)['model']", None, None),
        ("torch.load(path).start", RANGE, "warns"),
        ("torch.load(path)", None, None),
        ("torch.load(path)['other']", None, None),
        ("torch.load('other.pt')['model']", None, None),
        ("net.load_state_dict(torch.load(path))", None, None),
        ("for key, value in torch.load(path).items(): pass", None, None),
    ],
)
def test_pairing(tmp_path, load, names, severity):
    files = {"train.py": TWO_SAVES, "resume.py": f"import torch\n{load}\n"}
    found = records(write(tmp_path, files))
    assert [record["severity"] for record in found] == [severity] * bool(names)
    assert allowed(tmp_path, files) == [names] * bool(names)


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("def f(path):\n    if fresh: torch.save(torch.ones(3), path)\n    torch.load(path)", []),
        ("torch.save(range(1), args.cache)\ndef f(args): torch.load(args.cache)", [RANGE]),
        ("with open(p, 'wb') as f: torch.save(range(1), f)\ntorch.load(str(p))", [RANGE]),
        (
            "class A:\n    def save(self): torch.save(range(1), self.path)\n"
            "    def load(self): return torch.load(self.path)",
            [RANGE],
        ),
        ("p = a\ntorch.save(range(1), p)\np = b\ntorch.load(p)['x']", [NAMESPACE]),
    ],
)
def test_a_save_to_the_same_variable_wins(tmp_path, source, names):
    assert allowed(tmp_path, SAVES_ARGUMENTS | {"resume.py": f"{HEAD}{source}\n"}) == names


@pytest.mark.parametrize(
    ("files", "by_scope"),
    [
        ({}, {"default": [NESTED], "always": [NESTED], "auto": []}),
        (SAVES_PLAIN, {"default": [], "always": [NESTED], "auto": []}),
        (SAVES_PLAIN | USES_NESTED, {"default": [NESTED], "always": [NESTED], "auto": [NESTED]}),
        (SAVES_ARGUMENTS, {"default": [NAMESPACE], "always": [NAMESPACE | NESTED], "never": []}),
        ({"train.py": "trainer = Trainer(callbacks=[ModelCheckpoint()])"}, {"default": []}),
        ({"tests/test_it.py": SAVES_ARGUMENTS["train.py"]}, {"default": [NESTED]}),
        ({"a/setup.py": "", "a/train.py": SAVES_PLAIN["train.py"]}, {"default": []}),
        ({"a/setup.py": "", "a/train.py": HEAD + "torch.save([], p)"}, {"default": [NESTED]}),
    ],
)
def test_scope(tmp_path, files, by_scope):
    for scope, names in by_scope.items():
        assert allowed(tmp_path / scope, files, "resume.py", "--wrap-loads", scope) == names


def test_a_precaution_only_warns(tmp_path):
    [record] = records(write(tmp_path, SAVES_PLAIN | USES_NESTED | {"resume.py": RESUME}))
    assert record["severity"] == "warns"


@pytest.mark.parametrize("options", [[], ["--diff"], ["--fix"]])
def test_loads_that_are_left_alone_are_counted_in_one_line(tmp_path, options):
    write(tmp_path, SAVES_PLAIN | {"a.py": RESUME, "b.py": RESUME})
    result = torchfix(tmp_path, *options)
    assert result.status == 0
    assert [line for line in result.err.splitlines() if "load" in line] == [
        "note: left 2 loads alone, as the project's own saves show no need for an allowlist; "
        "`--checkpoints PATH` reads the files themselves."
    ]


def test_saves_in_tests_count_only_there(tmp_path):
    test = HEAD + "def test_it(p):\n    torch.save({'x': range(1)}, p)\n    torch.load(p)\n"
    assert allowed(tmp_path, SAVES_PLAIN | {"test_it.py": test}) == []
    assert allowed(tmp_path, {}, "test_it.py") == [RANGE]


@pytest.mark.parametrize(("key", "names"), [("x", RANGE), ("y", NESTED)])
def test_another_sub_project_counts_only_with_a_link(tmp_path, key, names):
    files = {"a/setup.py": "", "a/train.py": HEAD + f"torch.save({{'{key}': range(1)}}, p)"}
    files |= {"b/setup.py": "", "b/resume.py": RESUME, "setup.py": ""}
    assert allowed(tmp_path, files, "b/resume.py") == [names]


@pytest.mark.parametrize(
    ("saver", "path", "severities"),
    [
        ("dump.py", "p", ["warns"]),
        ("debug/dump.py", "p", []),
        ("debug/dump.py", "'last.pt'", ["breaks"]),
    ],
)
def test_a_save_in_a_folder_beside_needs_a_link_to_trouble_a_load(
    tmp_path, saver, path, severities
):
    files = {saver: HEAD + f"torch.save([eval], {path})"}
    files["app/resume.py"] = HEAD + "state = torch.load('last.pt')\n"
    assert [record["severity"] for record in records(write(tmp_path, files))] == severities


@pytest.mark.parametrize(
    ("imported", "use", "names"),
    [("os", "", [RANGE]), ("lib.nets", "", []), ("lib.nets", ".state_dict()", [RANGE])],
)
def test_a_save_in_an_imported_package_rivals_a_nearer_one(tmp_path, imported, use, names):
    files = {
        "lib/nets.py": "",
        "lib/train.py": HEAD + "torch.save({'model': torch.ones(1)}, p)",
        "tools/shrink.py": HEAD + "torch.save({'model': range(1)}, p)",
        "tools/resume.py": f"import torch, {imported}\ntorch.load(p)['model']{use}\n",
    }
    assert allowed(tmp_path, files, "tools/resume.py") == names


@pytest.mark.parametrize(("name", "names"), [("a.pth", [RANGE]), ("a.ckpt", [])])
def test_of_two_saves_with_the_key_one_of_another_name_is_no_evidence(tmp_path, name, names):
    files = SAVES_PLAIN | {"b.py": HEAD + "torch.save({'x': range(1)}, f'{n}.pth')"}
    assert allowed(tmp_path, files | {"resume.py": f"{HEAD}torch.load('{name}')['x']\n"}) == names


def test_bytes_that_are_sent_are_no_checkpoint(tmp_path):
    send = f"buffer = io.BytesIO()\ntorch.save({{'x': {PARSED}}}, buffer)\nsend(buffer)"
    assert allowed(tmp_path, SAVES_PLAIN | {"send.py": HEAD + send}) == []


def test_in_a_collection_of_programs_a_load_is_paired_within_its_own(tmp_path, monkeypatch):
    """The first savers by name are all of other programs."""
    files = {f"a{n}/train.py": f"{HEAD}torch.save(pathlib.Path(), path)\n" for n in range(201)}
    files["z/train.py"] = f"{HEAD}torch.save(argparse.Namespace(), path)\n"
    files["z/tools/resume.py"] = f"{HEAD}state = torch.load(path)\n"
    for module in ("checkpoints.source.saves", "rules.loading._pairing"):
        monkeypatch.setattr(f"torchfix_codemods.{module}.LARGE_FOLDER", 100)
    assert allowed(tmp_path, files, "z/tools/resume.py") == [NAMESPACE]


def test_two_saves_with_the_key_both_count(tmp_path):
    files = SAVES_ARGUMENTS | {"b.py": HEAD + "torch.save({'x': pathlib.Path()}, p)"}
    assert allowed(tmp_path, files) == [NAMESPACE | PATHS]


STRIDED = next((FIXTURES / "checkpoints").glob("*strided*2.14*"))
PLAIN_FILE = next((FIXTURES / "checkpoints").glob("*plain*2.14*"))


@pytest.mark.parametrize(
    "path",
    ["'w/model.pt'", "os.path.join('w', 'model.pt')", "Path(__file__).parent / 'w/model.pt'"],
)
@pytest.mark.parametrize(("file", "names"), [(STRIDED, [NESTED]), (PLAIN_FILE, [])])
def test_a_file_under_the_literal_name_is_read(tmp_path, path, file, names):
    write(tmp_path, {"w/model.pt": file.read_bytes(), "resume.py": f"{HEAD}torch.load({path})\n"})
    assert [record["severity"] for record in records(tmp_path)] == ["breaks"] * len(names)
    assert allowed(tmp_path, {"resume.py": f"{HEAD}torch.load({path})\n"}) == names


def test_upgrade_reads_that_file_too(tmp_path):
    write(tmp_path, {"last.pt": STRIDED.read_bytes(), "resume.py": RESUME})
    assert "_rebuild_nested_tensor" in torchfix(tmp_path, "upgrade", "--diff").out


def test_a_file_that_is_no_checkpoint_shows_nothing(tmp_path):
    assert allowed(tmp_path, {"last.pt": "version https://git-lfs.github.com/spec/v1"}) == [NESTED]


def test_the_cache_notices_another_checkpoint(tmp_path, monkeypatch):
    monkeypatch.delenv("TORCHFIX_NO_CACHE")
    monkeypatch.setattr("torchfix.project.scans.TICK", 0)
    git(write(tmp_path, SAVES_PLAIN | {"resume.py": RESUME}), "init")
    for file, count in ((None, 0), (STRIDED, 1), (PLAIN_FILE, 0)):
        if file:
            shutil.copyfile(file, tmp_path / "last.pt")
        assert [len(records(tmp_path)) for _ in range(2)] == [count] * 2


ADDS = "import argparse, torch\ntorch.serialization.add_safe_globals([argparse.Namespace])\n"


@pytest.mark.parametrize(
    "files",
    [
        {"resume.py": ADDS + RESUME},
        {"resume.py": "import allow\n" + RESUME, "allow.py": ADDS},
        {"p/__init__.py": ADDS, "p/resume.py": RESUME},
        {"main.py": "import resume\n" + ADDS, "resume.py": RESUME},
        {"resume.py": RESUME + "with torch.serialization.safe_globals([Namespace]): resume()"},
        {"resume.py": RESUME + "torch.load = functools.partial(torch.load, weights_only=False)"},
        {"resume.py": RESUME + "torch.serialization.add_safe_globals([find(n) for n in names])"},
        {"resume.py": "import os\nos.environ['TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD'] = '1'\n" + RESUME},
        {
            "resume.py": HEAD + "ALLOWED = [np.ndarray]\nALLOWED.append(getattr(m, 'Namespace'))\n"
            "with torch.serialization.safe_globals(ALLOWED):\n    torch.load(p)['x']\n"
        },
        {
            "resume.py": HEAD + "try: torch.load(p)['x']\n"
            "except Exception: torch.load(p, weights_only=False)\n"
        },
        {
            "resume.py": HEAD
            + "more = {'weights_only': False} if new else {}\ntorch.load(p, **more)['x']"
        },
    ],
)
def test_what_the_project_allows_counts(tmp_path, files):
    assert records(write(tmp_path, SAVES_ARGUMENTS | files)) == []


def test_a_class_of_the_same_name_is_not_the_same_class(tmp_path):
    mode = "import enum\nclass Mode(enum.Enum):\n    A = 1\n"
    files = {
        "a.py": mode,
        "b.py": mode,
        "train.py": "import b, torch\ntorch.save({'x': b.Mode.A}, p)",
    }
    block = "with torch.serialization.safe_globals([a.Mode]):\n    torch.load(p)['x']\n"
    assert "'b.Mode'" in fixed_text(tmp_path, files | {"resume.py": f"import a, torch\n{block}"})


def test_an_addition_that_some_program_lacks_does_not_count_and_is_not_undone(tmp_path):
    files = {"main.py": "import resume\n" + ADDS, "serve.py": "import resume\n"}
    assert allowed(tmp_path, SAVES_ARGUMENTS | files) == [NAMESPACE]


@pytest.mark.parametrize("names", ["", "'argparse.Namespace', 'numpy'"])
@pytest.mark.parametrize("scope", ["default", "always"])
def test_a_load_with_the_released_helper_gets_no_finding(tmp_path, names, scope):
    load = f"with _safe_globals({names}):\n    torch.load('last.pt')['x']\n"
    files = {
        "p/__init__.py": "",
        "p/_safe_load.py": released_helper(),
        "last.pt": STRIDED.read_bytes(),
    }
    files["p/a.py"] = f"import torch\nfrom ._safe_load import _safe_globals\n{load}"
    files["b.py"] = f"import torch\n{released_helper()}{load}"
    result = torchfix(write(tmp_path, SAVES_ARGUMENTS | files), "--wrap-loads", scope)
    assert (result.status, result.err) == (0, "")


def test_the_stored_setting_keeps_its_former_name_and_the_option_does_not(tmp_path):
    write(tmp_path, {"pyproject.toml": '[tool.torchfix]\nnested-tensors = "never"\n'})
    assert fixed(tmp_path, RESUME) == RESUME
    assert fixed(tmp_path, RESUME, "--wrap-loads", "always") != RESUME
    assert torchfix(tmp_path, "--nested-tensors", "always").status == 2


COPY = """{}
def {}(net):
    buffer = io.BytesIO()
    torch.save({}, buffer)
    {}
    return torch.load({})
"""


@pytest.mark.parametrize(
    ("name", "saved", "step", "file", "outcome"),
    [
        ("duplicate", "net", "buffer.seek(0)", "buffer", "safe"),
        ("duplicate", "net", "pass", "io.BytesIO(buffer.getvalue())", "safe"),
        ("duplicate", "{'a': range(1)}", "buffer.seek(0)", "buffer", "safe"),
        ("__setstate__", "net", "buffer.seek(0)", "buffer", "unsafe"),
        ("duplicate", "net.state_dict()", "buffer.seek(0)", "buffer", None),
        ("duplicate", "net", "buffer.write(download())", "buffer", None),
        ("duplicate", "net", "exchange(buffer)", "buffer", None),
        ("duplicate", "net", "buffer.seek(offset)", "buffer", None),
        ("duplicate", "net", "try: return torch.load(buffer)\n    except Exception: 0", "q", "try"),
        ("duplicate", "net", "torch.load = mine", "buffer", "unsafe"),
        ("duplicate", "net", "other = buffer", "buffer", None),
        ("duplicate", "net", "if cached: buffer = cached", "buffer", None),
        ("duplicate", "net", "pass", "io.BytesIO(fetch(buffer.getvalue()))", None),
        ("duplicate", "net", "pass", "buffer, weights_only=True", None),
    ],
)
def test_round_trip(tmp_path, name, saved, step, file, outcome):
    source = COPY.format(HEAD, name, saved, step, file)
    for options, trusted in (([], ["safe"]), (["--unsafe-fixes"], ["safe", "unsafe"])):
        text = fixed_text(tmp_path, {"a.py": source}, "a.py", *options)
        assert ("weights_only=False" in text) == (outcome in trusted or bool(options and outcome))
        assert ("# Safe" in text) == (outcome in trusted)


@pytest.mark.parametrize(
    ("caught", "pin", "expected"),
    [
        ("Exception", "2.14.1", "unsafe"),
        ("(OSError, pickle.UnpicklingError)", "2.14.1", "unsafe"),
        ("OSError", "2.14.1", "safe"),
        ("Exception", "2.4.1", "safe"),  # There the load works today.
    ],
)
def test_round_trip_whose_refusal_a_caller_may_rely_on(tmp_path, caught, pin, expected):
    files = {
        "a.py": COPY.format(HEAD, "duplicate", "net", "buffer.seek(0)", "buffer"),
        "b.py": f"import a, pickle\ntry:\n    a.duplicate(n)\nexcept {caught}:\n    share(n)\n",
        "requirements.txt": f"torch=={pin}",
    }
    [record] = records(write(tmp_path, files), "a.py")
    assert record["fix"]["applicability"] == expected


def test_state_that_a_class_packed_itself_is_an_unsafe_fix(tmp_path):
    source = f"""{HEAD}
class Net:
    def __getstate__(self):
        buffer = io.BytesIO()
        torch.save(self.inner, buffer)
        return buffer.getvalue()
    def __setstate__(self, state):
        self.inner = torch.load(io.BytesIO(state))
"""
    [record] = records(write(tmp_path, {"a.py": source}))
    assert record["fix"]["applicability"] == "unsafe"
    assert "weights_only=False" in fixed_text(tmp_path, {}, "a.py", "--unsafe-fixes")
