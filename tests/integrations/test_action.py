"""Runs the steps of `action.yml` as a runner would, with this Python for `setup-python`'s."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from harness import REPOSITORY, SET, SET_FIXED, git, torchfix, write

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


def run_step(name, directory, values, **variables):
    def expanded(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: values[match[1]], text)

    step = STEPS[name]
    assert step["shell"] == "bash"
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", expanded(step["run"])],
        cwd=directory / expanded(step.get("working-directory", ".")),
        env=os.environ | variables | {key: expanded(v) for key, v in step["env"].items()},
        capture_output=True,
        text=True,
    )


def check(directory, python=sys.executable, **inputs):
    values = {f"inputs.{name}": spec["default"] for name, spec in ACTION["inputs"].items()}
    values |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
    values |= {"steps.install.outputs.python": python, "steps.install.outputs.libraries": ""}
    return run_step("check", directory, values)


@pytest.mark.skipif("CI" not in os.environ, reason="it downloads the dependencies; set CI")
def test_installs_itself_and_imports_nothing_from_the_repository(tmp_path):
    shadows = dict.fromkeys(["pip.py", "venv.py", "shlex.py", "torchfix.py"], "raise SystemExit(9)")
    project = write(tmp_path / "project", {"a.py": SET, **shadows})
    installed = run_step(
        "install",
        project,
        {"steps.python.outputs.python-path": sys.executable},
        RUNNER_OS="Linux",
        RUNNER_TEMP=str(tmp_path / "runner temp"),
        GITHUB_ACTION_PATH=str(REPOSITORY),
        GITHUB_OUTPUT=str(tmp_path / "output"),
    )
    assert installed.returncode == 0, installed.stderr
    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    assert outputs["libraries"].split(":")[0] == f"{sys.prefix}/lib"
    result = check(project, outputs["python"])
    assert result.returncode == 1
    assert re.match(r"::\w+ .*file=a\.py,line=3", result.stdout)


def test_annotates_from_the_root_and_fails_the_job(tmp_path):
    git(write(tmp_path, {"sub/a.py": SET, "sub/shlex.py": "raise SystemExit(9)"}), "init")
    result = check(tmp_path, working_directory="sub")
    assert result.returncode == 1
    assert re.match(r"::\w+ .*file=sub/a\.py,line=3", result.stdout)


def test_writes_sarif_to_a_file(tmp_path):
    write(tmp_path, {"a.py": SET})
    result = check(tmp_path, output_format="sarif", output_file="x y/a.sarif", args="--exit-zero")
    assert (result.returncode, result.stdout) == (0, "")
    log = json.loads((tmp_path / "x y/a.sarif").read_text())
    assert len(log["runs"][0]["results"]) == 1


def test_inputs_stay_text(tmp_path):
    names = ["a b.py", "$(touch made).py", "--fix", "*.py"]
    write(tmp_path, dict.fromkeys([*names, "other.py"], SET))
    paths = "'a b.py' \"$(touch made).py\"\n--fix *.py"
    result = check(tmp_path, paths=paths, args="--exclude '`touch made`'", output_format="json")
    assert [finding["filename"] for finding in json.loads(result.stdout)] == names
    assert not (tmp_path / "made").exists()
    assert [step for step in STEPS.values() if "${{" in step.get("run", "")] == []


@pytest.mark.parametrize("output_format", ["text", "json", "sarif", "github"])
def test_no_path_is_a_command_for_the_runner(tmp_path, output_format):
    write(tmp_path, {" ::group::a.py": SET, "##[group]b.py": SET, "##[group]c.py": "("})
    result = check(tmp_path, output_format=output_format)
    lines = (result.stdout + result.stderr).splitlines()
    # The runner tries the `::` form first.
    rest = [line for line in lines if not re.match(r"::(notice|error) title=torchfix", line)]
    assert any("group" in line for line in rest)
    assert [line for line in rest if line.lstrip().startswith("::") or "##[" in line] == []


def test_only_what_the_baseline_lacks_fails(tmp_path):
    torchfix(write(tmp_path, {"old.py": SET}), "--write-baseline", "known findings.txt")
    assert check(tmp_path, baseline="known findings.txt").returncode == 0
    result = check(write(tmp_path, {"new.py": SET}), baseline="known findings.txt")
    assert (result.returncode, re.findall("file=(.*?),", result.stdout)) == (1, ["new.py"])


def test_a_last_option_does_not_take_a_path_for_its_value(tmp_path):
    git(write(tmp_path, {"a.py": SET_FIXED}), "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "start")
    result = check(tmp_path, args="--changed", output_format="text")
    assert (result.returncode, result.stdout) == (0, "Nothing to change. Checked 1 file.\n")


def test_an_open_quote_is_explained(tmp_path):
    result = check(tmp_path, args="--select 'TOR5")
    assert result.returncode == 2
    assert result.stderr.endswith("`args` and `paths`: No closing quotation\n")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_guides_workflows_pass_actionlint(tmp_path):
    """It reaches an action only through a workflow that uses it."""
    guide = (REPOSITORY / "docs/ci.md").read_text("utf-8")
    workflows = re.findall(r"(?ms)^```yaml\n(on:.*?)^```", guide)
    assert workflows
    files = {
        f".github/workflows/{number}.yml": text.replace("<owner>/<repository>@<commit>", "./")
        for number, text in enumerate(workflows)
    }
    git(write(tmp_path, {"action.yml": (REPOSITORY / "action.yml").read_bytes(), **files}), "init")
    result = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
