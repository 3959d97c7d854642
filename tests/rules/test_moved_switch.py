"""TOR505 is safe only if the script then gets the same value, however it is started."""

import pytest

from findings import records, verdicts
from harness import SWITCH, write

NAME = "TORCH_DIST_USE_NCCL2"
PLAIN = {"train.py": SWITCH, "run.sh": "python train.py\n"}


def verdict(directory, files):
    found = records(directory, "TOR505", PLAIN | files)
    (record,) = (each for each in found if each["filename"].endswith("train.py"))
    return (record["fix"] or {}).get("applicability")


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("import defaults", "unsafe"),
        ("import scrubs", "unsafe"),
        ("os.environ.update(json.load(file))", "unsafe"),
        ("os.environ |= settings", "unsafe"),
        ("for key in settings: os.environ.setdefault(key, settings[key])", "unsafe"),
        ("for key in list(os.environ): del os.environ[key]", "unsafe"),
        ("apply(os.environ)", "unsafe"),
        ("load_dotenv()", "unsafe"),
        ("exec(settings)", "unsafe"),
        (f"inherited = os.getenv('{NAME}')", "unsafe"),
        ("os.environ['A'] = os.environ.get(key)\nos.environ.update({'B': '1'}, C='1')", "safe"),
        ("child = {**os.environ, **dict(os.environ), **os.environ.copy()}", "safe"),
    ],
)
def test_what_runs_before_the_assignment(tmp_path, before, expected):
    files = {
        "train.py": f"import os\n{before}\n{SWITCH}",
        "defaults.py": SWITCH.replace('"0"', '"1"'),
        "scrubs.py": "import os\nos.environ.clear()\n",
    }
    assert verdict(tmp_path, files) == expected


def test_what_runs_after_it_wins_either_way(tmp_path):
    assert verdict(tmp_path, {"train.py": f"{SWITCH}os.environ.update(settings)\n"}) == "safe"


def test_a_package_runs_before_its_module(tmp_path):
    files = {"job/__init__.py": "import os\nos.environ.clear()\n", "job/train.py": SWITCH}
    assert verdicts(tmp_path, "TOR505", files | {"run.sh": "python -m job.train"}) == ["unsafe"]


def test_an_imported_module_needs_the_variable(tmp_path):
    files = {"train.py": f"{SWITCH}import log\n", "log.py": f"import os\nos.environ['{NAME}']\n"}
    assert verdicts(tmp_path, "TOR505", files) == ["unsafe"]


@pytest.mark.parametrize(
    ("launcher", "other"),
    [
        ("env - python train.py", ""),
        (f"env -u {NAME} python train.py", ""),
        ("env $(cat cluster.env) python train.py", ""),
        ("uv run --env-file=a.env python train.py", ""),
        ("srun wrapper python train.py", ""),
        ("srun $OPTIONS python train.py", ""),
        ("#!/bin/bash\ntime -p python train.py", ""),
        ('PYTHON="env -i python"\n$PYTHON train.py', ""),
        (': "${PYTHON:=env -i python}"\n$PYTHON train.py', ""),
        ('python() { env -i python "$@"; }\npython train.py', ""),
        (". ./site.conf\ntorchrun train.py", "function torchrun { true; }"),
        (". ./site.conf\npython train.py", f"{NAME}=1"),
        (f"readonly {NAME}=1\npython train.py", ""),
        ("python train.py\ncp train.py runs/job.py", ""),
        ("python train.py\nprintf -v command 'python train.py'", ""),
    ],
)
def test_a_command_that_is_not_understood(tmp_path, launcher, other):
    assert verdict(tmp_path, {"run.sh": f"{launcher}\n", "site.conf": f"{other}\n"}) is None


@pytest.mark.parametrize(
    "launcher",
    [
        "PYTHON=/usr/bin/python3\nnohup timeout 9 $PYTHON -u train.py",
        'PYTHON=${PYTHON:-"python"}\n$PYTHON train.py',
        f"export {NAME}=1\nenv A=1 python train.py",
        "srun -p $PARTITION --gres=gpu:8 python train.py",
        "run() { uv run torchrun $OPTIONS train.py; }",
    ],
)
def test_a_command_that_is(tmp_path, launcher):
    assert verdict(tmp_path, {"run.sh": f"{launcher}\n"}) == "safe"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("all.sh", 'python "$@"', "unsafe"),
        ("all.sh", '$PY "$1" --config base.py', "unsafe"),
        ("all.sh", 'torchrun --nproc-per-node 8 "$SCRIPT"', "unsafe"),
        ("all.sh", 'find . -name "*.py" | while read f; do python "$f"; done', "unsafe"),
        ("all.sh", "find . -exec python {} \\;", "unsafe"),
        ("all.sh", "ls | xargs python", "unsafe"),
        ("all.sh", "python < train.py", "unsafe"),
        ("all.sh", 'python "$ROOT/other.py" "$@"\npython -m pip install "$1"', "safe"),
        ("all.sh", 'python --version\npython -c "$CODE"\nconda install python $MORE', "safe"),
        ("all.py", "for path in paths: subprocess.run([sys.executable, path])", "unsafe"),
        ("all.py", 'stage = "train"\nsubprocess.run([sys.executable, stage + ".py"])', "unsafe"),
        ("all.py", "command = [sys.executable]\ncommand += sys.argv[1:]", "unsafe"),
        ("all.py", 'os.system("python " + sys.argv[1])', "unsafe"),
        ("all.py", "importlib.import_module(sys.argv[1])", "unsafe"),
        ("all.py", "exec(open(sys.argv[1]).read())", "unsafe"),
        ("all.py", 'importlib.import_module(f"models.{name}")', "safe"),
        ("all.py", 'subprocess.run([sys.executable, os.path.join(root, "other.py"), x])', "safe"),
        ("other/all.sh", 'python "$@"', "safe"),
    ],
)
def test_a_start_whose_script_is_worked_out(tmp_path, name, text, expected):
    head = "import importlib, os, subprocess, sys\n" * name.endswith(".py")
    assert verdict(tmp_path, {name: f"{head}{text}\n", "other/setup.py": ""}) == expected


def test_a_link_is_a_second_name(tmp_path):
    (write(tmp_path, PLAIN) / "tune.py").symlink_to("train.py")
    assert set(verdicts(tmp_path, "TOR505", {})) == {"unsafe"}


@pytest.mark.parametrize(("launcher", "expected"), [("python train.py\n", "safe"), ("", "unsafe")])
@pytest.mark.parametrize("reader", ["train.py", "log.py"])
def test_any_read_needs_a_launcher(tmp_path, reader, launcher, expected):
    files = {"train.py": f"{SWITCH}import log\n", "log.py": "import os\n", "run.sh": launcher}
    files[reader] += f"print(os.environ.get('{NAME}'))\n"
    assert verdict(tmp_path, files) == expected
