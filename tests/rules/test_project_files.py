"""Project files that are saved oddly, broken or hostile, and the facts that the readers give."""

import json

import pytest

from harness import CASES, FIXTURES, contents, options_for, torchfix, write
from torchfix.api.project_files import torch_dependencies

WORKFLOW = ".github/workflows/ci.yml"
JOB = "jobs:\n  a:\n    container: python:3.10\n    steps:\n      - run: {}\n"
PROJECT = """[project]
name = "demo"
requires-python = ">={}"
[project.optional-dependencies]
gpu = ["torch"]
all = ["demo[gpu]"]
docs = ["sphinx"]
"""
TOX = """[tox]
envlist = tests
[testenv]
extras = gpu
[testenv:lint]
package = skip  # Nothing is built.
[testenv:other]
deps = torch
[testenv:inherits]
skip_install = true
deps = {[testenv:other]deps}
"""
POETRY = """[tool.poetry]
dependencies.timm = { version = "*", optional = true }
extras.vision = ["timm"]
group.train.dependencies.torch = "*"
group.big = { optional = true, dependencies.torch = "*" }
"""
APT = "FROM ubuntu:22.04\nRUN apt-get install python3\n{}RUN pip install torch\n"
LOCK = '[[package]]\nname = "torch"\nversion = "{}"\n'


def found(directory, files, code="TOR6"):
    result = torchfix(write(directory, files), "--select", code, "--output-format", "json")
    assert result.status != 2, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("TOR60")])
@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"), id="windows"),
        pytest.param(lambda data: b"# \xe9\n" + data, id="latin-1"),
    ],
)
def test_way_of_saving_is_kept(case, save, tmp_path):
    only_utf_8 = (".py", ".toml", ".ipynb")
    before, after = (
        {name: save(data) for name, data in files.items() if not name.endswith(only_utf_8)}
        for files in (contents(FIXTURES / side / case) for side in ("before", "after"))
    )
    write(tmp_path, contents(FIXTURES / "before" / case) | before)
    result = torchfix(tmp_path, "--fix", "--unsafe-fixes", *options_for(case))
    assert result.status != 2, result.err
    assert after.items() <= contents(tmp_path).items()


@pytest.mark.parametrize(
    ("command", "installs"),
    [
        ("pip install '.[all]'", True),
        ("python -m pip install -e .[docs]", False),
        ("uv sync --extra gpu", True),
        ("uv sync --all-extras --python 3.12", False),
        ("poetry install", False),
        ("bash ci/install.sh", True),
        ("cd ci && pip install -r needs.txt", True),
        ("pip install -c ci/needs.txt numpy", False),
        ("pip install transformers[torch]", True),
        ("pip install --no-deps timm", False),
        ("echo pip install torch", False),
        ("conda run -n a pip install torch", True),
        ("poetry export -E gpu -o made.txt && pip install -r made.txt", True),
        ("poetry export -o made.txt && pip install -r made.txt", False),
        ("tox -e lint,tests", True),
        ("python -m tox run -e inherits", True),
        ("tox -e lint -- -e tests", False),
        ("tox -e py312", False),
        ("tox", True),
        ("poetry -C trains install", True),
        ("poetry -C trains install --without train", False),
        ("poetry -C trains install --only main -E vision", True),
    ],
)
def test_what_installs_torch(tmp_path, command, installs):
    files = {
        "pyproject.toml": PROJECT.format("3.10"),
        "ci/install.sh": "bash ci/install.sh\npip install torchvision\n",
        "ci/needs.txt": "-r needs.txt\ntorch\n",
        WORKFLOW: JOB.format(command),
        "tox.ini": TOX,
        "trains/pyproject.toml": POETRY,
    }
    names = [record["filename"] for record in found(tmp_path, files)]
    assert any(name.endswith("ci.yml") for name in names) == installs


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Dockerfile", APT.format(""), "1 TOR601"),
        ("Dockerfile", APT.format("ENV PATH=/opt/conda/bin:$PATH\n"), ""),
        ("Dockerfile", APT.format("ENV PATH=$PATH:/opt/conda/bin\n"), "1 TOR601"),
        ("Dockerfile", "FROM a.io/devcontainers/python:1-3.10\nRUN pip install torch", "1 TOR601"),
        ("a.slurm", "#SBATCH --export=ALL,TORCH_DIST_USE_NCCL2=false\n", "1 TOR606"),
        ("a.sh", "export TORCH_DIST_USE_NCCL2=${TORCH_DIST_USE_NCCL2:-false}\n", "1 TOR606"),
        ("a.sh", 'export TORCH_DIST_USE_NCCL2="${TORCH_DIST_USE_NCCL2:-0}"\n', ""),
        ("dev.yml", "dependencies:\n  - pytorch=2.2\n", "2 TOR602"),
        ("compose.yml", "services:\n  a:\n    image: pytorch/pytorch:2.1.0-cuda12.1\n", "3 TOR602"),
        ("ci/test.yml", "a:\n  image: python:3.10\n  script: [pip install torch]\n", "2 TOR601"),
        ("b.yml", "a:\n  image: python:3.10\nb:\n  script: [pip install torch]\n", ""),
        ("setup.cfg", '[options]\npython_requires = ">=3.9"\ninstall_requires = torch', "2 TOR601"),
        (
            "setup.cfg",
            "[options]\npython_requires = >=3.9 # a\ninstall_requires = torch",
            "2 TOR601",
        ),
        (
            ".gitlab-ci.yml",
            "image: python:3.9\na:\n  inherit: {default: false}\n  script: pip install torch\n",
            "",
        ),
        ("uv.lock", LOCK.format("2.6.0+cu124"), "3 TOR602"),
        ("uv.lock", LOCK.format("2.14.1") + LOCK.format("2.15.0"), ""),
        (
            "uv.lock",
            """overrides = [{ name = "torch", marker = "sys_platform == 'never'" }]\n"""
            + LOCK.format("2.6.0"),
            "",
        ),
    ],
)
def test_shapes(tmp_path, name, text, expected):
    records = found(tmp_path, {name: text})
    assert ", ".join(f"{r['location']['row']} {r['code']}" for r in records) == expected


@pytest.mark.parametrize(
    ("name", "command"),
    [("uv.lock", "uv lock --upgrade-package torch"), ("poetry.lock", "poetry update --lock torch")],
)
def test_lock_is_given_its_command(tmp_path, name, command):
    (record,) = found(tmp_path, {name: LOCK.format("2.1.1")})
    assert f"`{command}`" in record["no_fix_reason"]


def test_torch_of_an_image_or_a_user_is_not_called_unpinned(tmp_path):
    files = {
        "Dockerfile": "FROM pytorch/pytorch:1.8.1\nRUN python3.7 -m pip install timm\n",
        "setup.py": 'setup(python_requires=">=3.7")\n',
        "requirements/docs.txt": "torch\n",
    }
    assert ["pip stays" in r["message"] for r in found(tmp_path, files, "TOR601")] == [False] * 2


def test_uv_finds_a_python_that_the_project_supports(tmp_path):
    files = {"pyproject.toml": PROJECT.format("3.12"), WORKFLOW: JOB.format("uv sync --extra gpu")}
    assert found(tmp_path, files) == []


@pytest.mark.parametrize(
    ("pin", "ending"),
    [("", "so pip stays on 2.14.1"), ("==2.4.1", "needs 3.11"), ("==2.15.0", "fails there")],
)
def test_message_says_what_happens(tmp_path, pin, ending):
    (record,) = found(tmp_path, {WORKFLOW: JOB.format(f"pip install torch{pin}")}, "TOR601")
    assert ending in record["message"]
    assert ("pip stays" in record["message"]) == (not pin)


@pytest.mark.parametrize(
    ("name", "text", "status", "cause"),
    [
        (WORKFLOW, "jobs:\n  a: [torch\n", 2, "as YAML"),
        (WORKFLOW, "jobs: " + "[" * 500 + "torch", 2, "nested deeper"),
        ("a/setup.cfg", "torch\n", 2, "line 1"),
        ("requirements.txt", "a\ntorch=2.1\n", 2, "line 2: `torch=2.1`"),
        ("requirements.txt", "torch<2..11\n", 2, "not a valid requirement"),
        ("requirements.txt", "torch=={{ version }}\n", 0, "template"),
        (WORKFLOW, "jobs:\n{% if torch %}\n", 0, "template"),
        ("Dockerfile", "FROM pytorch/pytorch:{{ tag }}\n", 0, "template"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_file_is_named(tmp_path, name, text, status, cause):
    result = torchfix(write(tmp_path, {name: text}))
    assert result.status == status
    assert name in result.err
    assert cause in result.err


def test_unrelated_files_fail_nothing(tmp_path):
    files = {"data.yaml": b"- 3.10\n" * 800_000, "chart/env.yml": "torch: [{{", "b.yml": b"\0a\0"}
    assert found(tmp_path, files) == []


def test_aliases_are_not_multiplied_out(tmp_path):
    levels = "".join(f"l{n + 1}: &l{n + 1} [*l{n}, *l{n}]\n" for n in range(60))
    text = f"l0: &l0 [a]\n{levels}{JOB.format('pip install torch')}    runs-on: *l60\n"
    assert [record["code"] for record in found(tmp_path, {WORKFLOW: text})] == ["TOR601"]


def test_torch_dependencies_include_unpinned_ones(tmp_path):
    write(tmp_path, {"pyproject.toml": PROJECT.format("3.11"), "requirements.txt": "torch <2.6\n"})
    assert [
        (path.name, line, requirement.specifier.text, requirement.group)
        for path, line, requirement in torch_dependencies(tmp_path)
    ] == [("pyproject.toml", 5, "", "gpu"), ("requirements.txt", 1, "<2.6", "")]


@pytest.mark.parametrize(
    ("runner", "device", "count"),
    [("macos-14", "cpu", 0), ("macos-14", "mps", 1), ("macos-13", "cpu", 1)],
)
def test_runner_without_mps_matters_only_to_code_that_may_use_it(tmp_path, runner, device, count):
    files = {
        WORKFLOW: f"jobs:\n  a:\n    steps: [run: pip install torch]\n    runs-on: {runner}\n",
        "a.py": f"import torch\n\ntorch.ones(1, device='{device}')\n",
    }
    assert len(found(tmp_path, files, "TOR605")) == count


def test_variable_that_asks_for_the_default_is_reported_only_when_selected(tmp_path):
    files = {"a.sh": "export TORCH_NCCL_AVOID_RECORD_STREAMS=1\n"}
    assert (len(found(tmp_path, files, "DEFAULT")), len(found(tmp_path, files, "TOR607"))) == (0, 1)


def test_statement_that_names_the_switch_twice_is_one_finding(tmp_path):
    test = 'if "TORCH_DIST_USE_NCCL2" in env and env["TORCH_DIST_USE_NCCL2"]:\n    pass\n'
    result = torchfix(write(tmp_path, {"a.py": test}), "--target", "2.16")
    assert result.out.count("a.py:1:") == 1
