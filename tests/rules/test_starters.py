"""TOR505 loses the value for nothing that starts the script."""

import json

import pytest

from harness import SWITCH, contents, git, torchfix, write

MAIN = (
    'import os\n\n\ndef main():\n    os.environ["TORCH_DIST_USE_NCCL2"] = "0"\n\n\n'
    'if __name__ == "__main__":\n    main()\n'
)
EXPORT = "export TORCH_DIST_USE_NCCL2=0\n"
MOVED = "# TORCH_DIST_USE_NCCL2=0 moved to train.py.env\n"


def findings(directory):
    result = torchfix(directory, "--select", "TOR505", "--output-format", "json")
    assert result.status != 2, result.err
    return json.loads(result.out)


def repository(directory, files):
    git(write(directory, files), "init")
    git(directory, "add", ".")
    git(directory, "commit", "-m", "Start")
    return directory


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Dockerfile", 'CMD ["python", "jobs/train.py"]'),
        ("Dockerfile", 'ENTRYPOINT ["torchrun", "-m", "jobs.train"]'),
        ("Dockerfile.gpu", "COPY jobs /app/src\nCMD python /app/src/train.py"),
        ("Dockerfile", "COPY jobs src\nCMD python src/train.py"),
        ("Dockerfile", "WORKDIR /app/jobs\nCMD python -mtrain"),
        ("Makefile", "go:\n\tpython jobs/train.py"),
        ("Makefile", "NAME = train\ngo:\n\tpython jobs/$(NAME).py"),
        ("Makefile", "MODULE = jobs.train\ngo:\n\tpython -m $(MODULE)"),
        ("compose.yml", "command: [python,jobs/train.py]"),
        ("k8s/job.yaml", "args:\n  - -m\n  - jobs.train"),
        (".github/workflows/a.yml", "job: [train]\nrun: python jobs/${{ matrix.job }}.py"),
        ("pyproject.toml", '[project.scripts]\ngo = "jobs.train:main"'),
        ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n    go = jobs.train:main"),
        ("setup.py", 'setup(entry_points={"console_scripts": ["go=jobs.train:main"]})'),
        ("sweep.py", 'os.system("python jobs/train.py --lr 1")'),
        ("sweep.py", 'run([sys.executable, "-m", "jobs.train"])'),
        ("sweep.py", 'run([sys.executable, Path("jobs", "train.py")])'),
        ("sweep.py", 'for name in ["train"]:\n    run(f"python jobs/{name}.py")'),
        ("sweep.py", 'runpy.run_module("jobs.train", run_name="__main__")'),
        ("sweep.py", "from jobs.train import main\nmain()"),
        ("all.sh", "for t in train test; do python jobs/$t.py; done"),
        ("all.sh", "for f in jobs/*.py; do python $f; done"),
        ("all.sh", "python jobs/tr${1}.py"),
        ("all.sh", "MODULE=jobs.train\npython -m $MODULE"),
        ("all.sh", "python -c 'from jobs.train import main; main()'"),
        ("commands.txt", "python jobs/train.py"),
        ("jobs/BUILD", 'py_binary(srcs = [":train.py"])'),
        ("go.bat", "python jobs\\train.py"),
        ("Procfile", "worker: python jobs/train.py"),
        ("job.json", '{"program": "jobs/train.py"}'),
        ("main.tf", 'command = "python jobs/train.py"'),
    ],
)
@pytest.mark.parametrize("launcher", [{"run.sh": "python jobs/train.py\n"}, {}])
def test_the_value_stays_for_what_cannot_be_given_it(tmp_path, name, text, launcher):
    files = {"jobs/train.py": MAIN, "train.py": "", name: f"{text}\n", **launcher}
    before = contents(write(tmp_path, files))
    said = torchfix(tmp_path, "--select", "TOR505", "--fix", "--unsafe-fixes").out
    assert f"Not fixed: {name}" in said
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "Dockerfile",
            'COPY jobs/train.py jobs/\n# CMD python jobs/train.py\nCMD ["sh", "run.sh"]',
        ),
        ("README.md", "python jobs/train.py"),
        ("CODEOWNERS", "jobs/train.py @team"),
        ("Makefile", "train:\n\tsh run.sh\nlint:\n\tblack *.py"),
        ("notes.py", '"""See jobs/train.py."""\n# And jobs/train.py.\nnet.train()\nmode = "train"'),
        ("other.sh", "python -m jobs.train"),
        ("tests/test_train.py", "import jobs.train"),
        ("other.sh", "python jobs/eval_$1.py --split train"),
        ("compose.yml", "command: python other/train.py"),
    ],
)
def test_what_starts_nothing_does_not_hold_it_back(tmp_path, name, text):
    files = {"jobs/train.py": MAIN, "other/train.py": "", "run.sh": "python jobs/train.py\n"}
    torchfix(write(tmp_path, files | {name: f"{text}\n"}), "--fix")
    assert (tmp_path / "run.sh").read_text().startswith("TORCH_DIST_USE_NCCL2=0 ")
    assert findings(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "text", "is_held"),
    [
        ("beta/Dockerfile", "CMD python train.py", False),
        ("Dockerfile", "CMD python train.py", True),
        ("ci/job.yml", "workdir: alpha\nrun: python train.py", True),
    ],
)
def test_a_namesake_in_another_sub_project(tmp_path, name, text, is_held):
    files = {"alpha/train.py": MAIN, "alpha/setup.py": "", "beta/train.py": "", name: f"{text}\n"}
    (record,) = findings(write(tmp_path, files))
    assert (record["fix"] is None) == is_held


@pytest.mark.parametrize(
    ("name", "before", "is_fixed"),
    [
        ("run.sh", "", True),
        ("run.sh", "(cd a && python train.py)", True),
        ("run.sh", "cd a && python train.py &", True),
        ("run.sh", "pushd a; popd", False),
        ("run.sh", "if [ -n $OLD ]; then cd a; fi", False),
        ("run.sh", "test -d a && cd a", False),
        ("run.sh", "prepare() { cd a; }", False),
        ("a/run.sh", "", False),  # It may be run from either directory.
    ],
)
def test_a_namesake_is_told_apart_only_in_a_known_directory(tmp_path, name, before, is_fixed):
    files = {"train.py": MAIN, "a/train.py": "", name: f"{before}\npython train.py\n"}
    torchfix(write(tmp_path, files), "--fix")
    setting = "TORCH_DIST_USE_NCCL2=0 " if is_fixed else ""
    assert (tmp_path / name).read_text() == f"{before}\n{setting}python train.py\n"
    assert ((tmp_path / "train.py").read_text() != MAIN) == is_fixed


def test_a_package_that_runs_by_its_name_keeps_the_value(tmp_path):
    (record,) = findings(write(tmp_path, {"app/__main__.py": MAIN, "run.sh": "python -m app\n"}))
    assert not record["fix"]


def test_a_function_that_may_run_on_another_machine_keeps_the_value(tmp_path):
    (record,) = findings(write(tmp_path, {"train.py": f"{MAIN}    executor.submit(main)\n"}))
    assert "another process" in record["no_fix_reason"]


def test_a_test_that_imports_the_script_makes_it_unsafe(tmp_path):
    files = {
        "train.py": MAIN,
        "run.sh": "python train.py\n",
        "test_a.py": "import torch.distributed, train\n",
    }
    (record,) = findings(write(tmp_path, files))
    assert record["fix"]["applicability"] == "unsafe"


@pytest.mark.parametrize(
    ("ignored", "home"), [("*.log\n", "train.py.env"), ("*.env\n", "train.nccl.sh")]
)
def test_with_no_launcher_it_moves_to_a_tracked_file_and_is_left_to_do(tmp_path, ignored, home):
    result = torchfix(repository(tmp_path, {"train.py": SWITCH, ".gitignore": ignored}), "upgrade")
    assert f"?? {home}" in git(tmp_path, "status", "--short").stdout.decode()
    assert (tmp_path / home).read_text() == EXPORT
    assert "Left by hand: nothing" not in result.out
    assert f"nothing loads {home}" in result.out
    assert [(r["severity"], r["fix"]) for r in findings(tmp_path)] == [("changes-results", None)]
    assert findings(write(tmp_path, {"run.sh": f". ./{home}\npython train.py\n"})) == []


def test_it_stays_if_git_would_ignore_any_new_file(tmp_path):
    repository(tmp_path, {"train.py": SWITCH, ".gitignore": "*.env\n*.sh\n"})
    assert "git would ignore" in torchfix(tmp_path, "--fix").out
    assert set(contents(tmp_path)) == {"train.py", ".gitignore"}


def test_a_name_that_no_comment_can_hold_is_not_forgotten(tmp_path):
    assert "nothing loads" in torchfix(write(tmp_path, {"été.py": SWITCH}), "--fix").out


@pytest.mark.parametrize(
    "files",
    [
        {"train.py": MOVED, "train.py.env": EXPORT},
        {"train.py": MOVED, "train.py.env": EXPORT, ".gitignore": "train.py.env\n"},
        {"train.py": MOVED},  # A clone that lacks the ignored file.
        {"train.py": "import os\n", "train.py.env": EXPORT},
    ],
)
@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("run.sh", "python train.py", 1),
        ("run.sh", "# . ./train.py.env\n# TORCH_DIST_USE_NCCL2=0\npython train.py", 1),
        ("run.sh", "cat train.py.env", 1),
        ("README.md", ". ./train.py.env", 1),
        ("run.sh", 'source "$(dirname "$0")/train.py.env"', 0),
        ("run.sh", "TORCH_DIST_USE_NCCL2=0 python train.py", 0),
        ("compose.yml", "env_file: train.py.env", 0),
    ],
)
def test_a_file_from_an_earlier_run_counts_until_it_is_loaded(tmp_path, files, name, text, count):
    assert len(findings(repository(tmp_path, files | {name: f"{text}\n"}))) == count


def test_loading_a_namesake_does_not_count(tmp_path):
    files = {f"{folder}/train.py": MOVED for folder in "ab"}
    files |= {f"{folder}/train.py.env": EXPORT for folder in "ab"}
    (record,) = findings(write(tmp_path, files | {"a/run.sh": ". ./train.py.env\n"}))
    assert record["filename"].endswith("b/train.py")


@pytest.mark.parametrize(
    ("runner", "command", "expected"),
    [
        ("job/run.sh", 'python "$1"', "unsafe"),
        ("run.sh", 'python "$1"', "safe"),
        ("run.sh", "python job/tra$1.py", None),
    ],
)
def test_a_runner_of_any_file_stays_in_its_sub_project(tmp_path, runner, command, expected):
    files = {"job/train.py": MAIN, "job/pyproject.toml": "", "job/go.sh": "python train.py\n"}
    (record,) = findings(repository(tmp_path, files | {runner: f"{command}\n"}))
    assert (record["fix"] or {}).get("applicability") == expected


@pytest.mark.parametrize(("shell", "is_fixed"), [("bash", True), ("sh", False)])
def test_time_is_no_keyword_to_sh(tmp_path, shell, is_fixed):
    files = {"train.py": MAIN, "run.sh": "#!/bin/bash\ntime python train.py\n"}
    (record,) = findings(repository(tmp_path, files | {"submit.sh": f"{shell} run.sh\n"}))
    assert bool(record["fix"]) == is_fixed


@pytest.mark.parametrize(
    ("before", "is_fixed"),
    [("yes | ", False), ("yes |\n  ", False), ("2>&1 ", False), ("a || ", True), ("a >b; ", True)],
)
def test_time_is_a_keyword_only_at_the_start_of_a_pipeline(tmp_path, before, is_fixed):
    files = {"train.py": MAIN, "run.sh": f"#!/bin/bash\n{before}time python train.py\n"}
    (record,) = findings(repository(tmp_path, files))
    assert bool(record["fix"]) == is_fixed
