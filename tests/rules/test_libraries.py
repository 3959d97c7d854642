"""A library keeps its older Pythons, and a job behind a task runner moves with its pin."""

import json

import pytest

from harness import contents, torchfix, write

CI = ".github/workflows/ci.yml"
LIBRARY = '[project]\nname = "a"\nrequires-python = ">=3.8"\ndependencies = ["torch>=1.13"]\n'
POETRY = '[tool.poetry]\n{}\n[tool.poetry.dependencies]\npython = "^3.8"\ntorch = ">=1.13"\n'
MAKEFILE = "install:\n\tpip install -e .\nlint:\n\truff check\n"


def workflow(pythons, command="pip install ."):
    return f"""jobs:
  test:
    strategy:
      matrix:
        python:{pythons}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: ${{{{ matrix.python }}}}
      - run: {command}
"""


def found(directory):
    return json.loads(torchfix(directory, "--output-format", "json").out)


def upgraded(directory, files):
    """Its status, and the files that it changed."""
    status = torchfix(write(directory, files), "upgrade", "--allow-dirty").status
    after = {name: data.decode() for name, data in contents(directory).items()}
    return status, {name: text for name, text in after.items() if files[name] != text}


@pytest.mark.parametrize(
    "files",
    [
        *({"pyproject.toml": LIBRARY.replace("1.13", each)} for each in ("1.13", "2.5")),
        {"pyproject.toml": LIBRARY.replace(">=1.13", "") + "[project.urls]\n"},
        {
            "setup.cfg": "[metadata]\nclassifiers = A\n[options]\npython_requires = >=3.7\n",
            "requirements.txt": "torch\n",
            "a.py": "import torch\n",
        },
        {"pyproject.toml": POETRY.format('classifiers = ["Typing :: Typed"]')},
        {
            "setup.py": 'setup(python_requires=">=3.6", install_requires=read())\n',
            "requirements.txt": "torch>=1.5.0,!=1.8\n",
        },
    ],
)
def test_its_older_pythons_are_no_finding(tmp_path, files):
    assert found(write(tmp_path, files)) == []


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": LIBRARY.replace(">=1.13", "==1.13.1")},
        {"pyproject.toml": LIBRARY.replace(">=3.8", "==3.8.*")},
        {"pyproject.toml": POETRY.format("")},
    ],
)
def test_those_of_an_application_move(tmp_path, files):
    status, changed = upgraded(tmp_path, files)
    assert (status, "3.11" in changed["pyproject.toml"]) == (0, True)


def test_its_caps_widen_and_its_floors_stay(tmp_path):
    capped = LIBRARY.replace("1.13", "1.13,<{}").replace("3.8", "3.8,<{}")
    files = {"pyproject.toml": capped.format("3.11", "2.1"), CI: workflow(" [3.8, 3.9]")}
    assert upgraded(tmp_path, files) == (
        0,
        {"pyproject.toml": capped.format("3.12", "2.16"), CI: workflow(" [3.8, 3.9, 3.11]")},
    )


def test_a_pin_for_its_developers_leaves_its_floor(tmp_path):
    files = {"pyproject.toml": LIBRARY, "requirements-dev.txt": "torch==2.0.1\n"}
    assert upgraded(tmp_path, files) == (0, {"requirements-dev.txt": "torch==2.15.0\n"})


@pytest.mark.parametrize("command", ["pip install .", "make install"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" [3.8]", " [3.8, 3.11]"),
        (' ["3.8", "3.10", "3.9"]', ' ["3.8", "3.10", "3.11", "3.9"]'),
        ("\n        - 3.8\n        - '3.9'  # Why.", "{}\n        - '3.11'"),
    ],
)
def test_its_matrix_gains_a_leg(tmp_path, old, new, command):
    files = {"pyproject.toml": LIBRARY, "Makefile": MAKEFILE, CI: workflow(old, command)}
    assert upgraded(tmp_path, files) == (0, {CI: workflow(new.format(old), command)})
    assert found(tmp_path) == []


@pytest.mark.parametrize(
    "pythons", [" 3.8", " [3.8, 3.9]\n        include: [{python: 3.9, tests: slow}]"]
)
def test_or_one_is_asked_for(tmp_path, pythons):
    assert upgraded(tmp_path, {"pyproject.toml": LIBRARY, CI: workflow(pythons)}) == (0, {})
    (finding,) = found(tmp_path)
    assert "keep it, and add a" in finding["no_fix_reason"]


def test_but_not_if_another_workflow_has_one(tmp_path):
    files = {CI: workflow(" [3.8]"), ".github/workflows/new.yml": workflow(" [3.12]")}
    assert found(write(tmp_path, files | {"pyproject.toml": LIBRARY})) == []


INSTALL = "pip install -r requirements.txt"
NOX = '@nox.session(python={})\ndef tests(s):\n    s.install("-r", "requirements.txt")\n'
PIN = {"requirements.txt": "torch==2.4.0\n"}


@pytest.mark.parametrize(
    "files",
    [
        PIN | {"Makefile": f"all:\n\t{INSTALL}\n", CI: workflow(" [3.9]", "make")},
        {"Makefile": "all:\n\tpip install torch==2.4.0\n", CI: workflow(" [3.9]", "make all")},
        PIN | {"justfile": f"all:\n  {INSTALL}\n", CI: workflow(" [3.9]", "just all")},
        PIN | {"noxfile.py": NOX.format('"3.9"'), CI: workflow(" [3.9]", "python -m nox")},
        PIN | {"pyproject.toml": '[tool.tox]\nenv_list = ["3.9"]\ndeps = ["-rrequirements.txt"]\n'},
        PIN | {".readthedocs.yaml": 'python: "3.9"\ninstall:\n- requirements: requirements.txt\n'},
        PIN
        | {
            ".gitlab-ci.yml": "include: ci/a.yml\ntest: {extends: .a, image: 'python:3.9'}\n",
            "ci/a.yml": f".a:\n  script: [{INSTALL}]\n",
        },
        PIN
        | {
            ".gitlab-ci.yml": "include: [{local: /ci/a.yml}]\nimage: python:3.9\n",
            "ci/a.yml": f"test:\n  script: [{INSTALL}]\n",
        },
    ],
)
def test_a_job_that_installs_the_pin_moves_with_it(tmp_path, files):
    new = {n: text.replace("3.9", "3.11").replace("2.4.0", "2.15.0") for n, text in files.items()}
    assert upgraded(tmp_path, files) == (0, {n: new[n] for n in files if new[n] != files[n]})


def test_a_pin_in_the_commands_of_read_the_docs_is_raised(tmp_path):
    text = 'build:\n  tools: {{python: "3.12"}}\n  commands: [pip install torch=={}]\n'
    files = {".readthedocs.yml": text.format("2.4.0")}
    assert upgraded(tmp_path, files) == (0, {".readthedocs.yml": text.format("2.15.0")})


def test_or_it_is_named_and_the_pin_stays(tmp_path):
    assert upgraded(tmp_path, PIN | {"noxfile.py": NOX.format('["3.9", "3.10"]')}) == (1, {})
    *guesses, pin = found(tmp_path)
    assert {each["severity"] for each in guesses} == {"warns"}
    assert "in `noxfile.py:1` has to move with it" in pin["no_fix_reason"]


@pytest.mark.parametrize(("task", "recipe"), [("lint", INSTALL), ("all", "cc a.c")])
def test_a_task_that_installs_nothing_is_left_alone(tmp_path, task, recipe):
    files = PIN | {"Makefile": f"all:\n\t{recipe}\n", CI: workflow(" [3.9]", f"make {task}")}
    assert upgraded(tmp_path, files) == (0, {"requirements.txt": "torch==2.15.0\n"})


@pytest.mark.parametrize("old", ["^1.2", "~=1.2"])
def test_a_range_widens_and_keeps_its_floor(tmp_path, old):
    library = POETRY.format("classifiers = []").replace(">=1.13", old)
    files = {"pyproject.toml": library, "a.py": "import torch\n\ntorch.cholesky(a)\n"}
    _, changed = upgraded(tmp_path, files)
    # `torch.linalg.cholesky` would need torch 1.8.
    assert changed == {"pyproject.toml": library.replace(old, ">=1.2,<2.16")}


def test_the_caret_of_an_application_moves_with_its_python(tmp_path):
    old = POETRY.format("").replace(">=1.13", "^1.2")
    new = old.replace("^1.2", "^2.15.0").replace("^3.8", "^3.11")
    assert upgraded(tmp_path, {"pyproject.toml": old}) == (0, {"pyproject.toml": new})
