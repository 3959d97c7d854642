"""Which pins `upgrade` raises, and what it holds."""

import os
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import contents, torchfix, write
from local_index import BUILD_SYSTEM, OLD, publish, wheel
from torchfix_codemods.resolving import locks
from torchfix_codemods.resolving.uv import Uv

LINK = "-c constraints-torch.txt\n"
LOCKED = '[[package]]\nname = "{}"\nversion = "{}"\n'
POETRY = '[tool.poetry.dependencies]\npython = "^3.8"\ntorch = "{}"\n'


def listed(folder, name="requirements.txt"):
    lines = (folder / name).read_text().removesuffix(LINK).splitlines()
    return [line for line in lines if not line.startswith("#")]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("numpy==1.19.2", "numpy==1.23.2", "numpy==1.19.2 has no wheel for Python 3.11"),
        ("numpy>=1.19,<1.20", "numpy>=1.19,<1.24", "to admit 1.23.2, as"),
        ("numpy~=1.19.2  # Why.", "numpy~=1.23.2  # Why.", "has no wheel"),
        ("sympy==1.9", "sympy==1.13", "torch==2.15.0 depends on sympy>=1.13"),
        ("trainer==2.7", "trainer==2.8", "2.7 depends on torch<2"),
        ("models==4.15", "models==4.16", "4.15 depends on tokens<0.11"),
        ("patched==1.5", "patched==1.6.5.post0", "has no wheel"),
        ("table==0.8", "table==0.8", ""),
    ],
)
@pytest.mark.parametrize("torch", ["torch==1.13.1", "torch==2.15.0", "torch"])
def test_a_pin_goes_to_the_lowest_version_that_installs(upgrade, tmp_path, torch, old, new, why):
    result = upgrade(f"{torch}\n{old}\n")
    assert listed(tmp_path) == [torch.replace("1.13.1", "2.15.0"), new]
    assert (result.status, why in result.out) == (0, True)


def test_all_are_raised_at_once_and_a_second_run_changes_nothing(upgrade, tmp_path):
    upgrade("torch==1.13.1\ntorchvision==0.14.1\nnumpy==1.19.2\nsympy==1.9\nmodels==4.15\nhub\n")
    raised = ["torchvision==0.29.2", "numpy==1.23.2", "sympy==1.13", "models==4.16"]
    assert listed(tmp_path) == ["torch==2.15.0", *raised, "hub"]
    before = contents(tmp_path)
    assert torchfix(tmp_path, "upgrade", "--allow-dirty").status == 0
    assert contents(tmp_path) == before


def test_the_preview_has_the_raises_and_writes_nothing(upgrade, tmp_path):
    assert "+numpy==1.23.2" in upgrade("torch==1.13.1\nnumpy==1.19.2\n", "--diff").out
    assert listed(tmp_path) == ["torch==1.13.1", "numpy==1.19.2"]


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("setup.py", 'setup(install_requires=["torch>=1.13", "numpy==1.19.2"])\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "*"\nnumpy = "~1.19.2"\n'),
        ("pyproject.toml", '[project.optional-dependencies]\nx = ["torch", "numpy==1.19.2"]\n'),
        ("Dockerfile", "FROM python:3.11\nRUN pip install torch\nRUN pip install numpy==1.19.2\n"),
        ("requirements.txt", "numpy==1.19.2\n"),
    ],
)
def test_each_kind_of_file(upgrade, tmp_path, name, old):
    assert upgrade({name: old}).status == 0
    assert (tmp_path / name).read_text().removesuffix(LINK) == old.replace("1.19.2", "1.23.2")


def test_a_pin_in_an_included_file_moves_with_the_python(upgrade, tmp_path):
    image = "FROM python:3.8\nRUN pip install -r requirements.txt\n"
    files = {"requirements.txt": "torch\n-r more.txt\n", "more.txt": "numpy==1.19.2\n"}
    assert upgrade(files | {"Dockerfile": image}).status == 0
    assert listed(tmp_path, "more.txt") == ["numpy==1.23.2"]
    assert (tmp_path / "Dockerfile").read_text() == image.replace("3.8", "3.11")


MATRIX = """\
jobs:
  test:
    strategy:
      matrix:
        python: ["3.8", "3.9"]
        torch: ["1.12.0", "1.13.1"]
    steps:
      - uses: actions/setup-python@v4
        with:
          python-version: ${{ matrix.python }}
      - run: pip install INSTALLED
"""
WORKFLOW = ".github/workflows/test.yml"


@pytest.mark.parametrize(
    ("name", "job", "named"),
    [
        ("Dockerfile", "FROM python:3.8-buster\nRUN pip install INSTALLED\n", "Python 3.8"),
        ("Dockerfile", "FROM pytorch/pytorch:1.13.1\nRUN pip install INSTALLED\n", "the image"),
        ("Dockerfile", "FROM nvidia/cuda:11.3.1-base\nRUN pip install INSTALLED\n", "the image"),
        (WORKFLOW, MATRIX, "Python 3.8"),
    ],
)
def test_a_job_that_cannot_follow_is_named_and_holds_no_pin(upgrade, tmp_path, name, job, named):
    job = job.replace("INSTALLED", "-r requirements.txt")
    result = upgrade({"requirements.txt": "torch==1.13.1\nnumpy==1.19.2\n", name: job})
    assert listed(tmp_path) == ["torch==2.15.0", "numpy==1.23.2"]
    assert (result.status, (tmp_path / name).read_text()) == (1, job)
    assert named in result.out.partition("must move with it")[0].rpartition("Environment:")[2]


def test_the_pins_of_such_a_job_stay_with_it(upgrade, tmp_path):
    image = "FROM pytorch/pytorch:1.13.1\nRUN pip install torchvision==0.14.1 -r requirements.txt\n"
    upgrade({"requirements.txt": "torch==1.13.1\n", "Dockerfile": image})
    assert listed(tmp_path) == ["torch==2.15.0"]
    assert (tmp_path / "Dockerfile").read_text() == image


def test_a_matrix_of_old_releases_keeps_its_pythons(upgrade):
    job = MATRIX.replace("INSTALLED", "torch==${{ matrix.torch }} .")
    result = upgrade({"setup.py": 'setup(install_requires=["torch>=1.12"])\n', WORKFLOW: job})
    assert (result.status, "no leg of the matrix has 2.15.0" in result.out) == (0, True)


CONDA = "dependencies:\n  - python>=3.8, < 3.10\n  - sympy\n  - pytorch=1.13.1\n"


def test_a_conda_file_gets_its_python_and_holds_for_pip(upgrade, tmp_path):
    result = upgrade({"environment.yml": CONDA + "  - pip:\n    - hub\n"})
    assert (result.status, listed(tmp_path, "constraints-torch.txt")) == (0, ["hub==0.4"])
    assert (tmp_path / "environment.yml").read_text() == (
        "dependencies:\n  - python>=3.8, < 3.12\n  - sympy\n"
        f"  - pip:\n    - {LINK}    - torch==2.15.0\n    - hub\n"
    )


def test_the_page_gives_the_line_for_which_the_others_wait(upgrade):
    result = upgrade({"environment.yml": CONDA + "  - numpy==1.19.2\n"})
    assert "Only conda can tell if `numpy==1.19.2` has to move" in result.out


def test_a_capped_range_of_pythons_moves_whole(upgrade, tmp_path):
    old = POETRY.format("1.13.1").replace("^3.8", ">=3.7.1,<3.10")
    assert upgrade({"pyproject.toml": old}).status == 0
    new = old.replace("3.7.1,<3.10", "3.11,<3.12").replace("1.13.1", "2.15.0")
    assert (tmp_path / "pyproject.toml").read_text() == new


def test_a_poetry_library_keeps_a_pin_for_its_older_pythons(upgrade, tmp_path):
    old = f'[tool.poetry]\nhomepage = "x"\n{POETRY.format("^1.2")}'
    old += '[tool.poetry.dev-dependencies]\nnumpy = "1.19.2"\n'
    both = '[{ version = "1.19.2", python = "<3.11" }, { version = "1.23.2", python = ">=3.11" }]'
    new = old.replace("^1.2", ">=1.2,<2.16").replace('"1.19.2"', both)
    assert upgrade({"pyproject.toml": old}).status == 0
    assert (tmp_path / "pyproject.toml").read_text() == new


@pytest.mark.parametrize("pin", ["", "==5.3"])
def test_no_tool_is_held_where_the_new_python_or_setuptools_breaks_it(upgrade, tmp_path, pin):
    upgrade(f"torch==1.13.1\npytest{pin}\n")
    held = {*listed(tmp_path), *listed(tmp_path, "constraints-torch.txt")}
    assert held >= {"pytest==6.2.5", "packaging==23.0"}


def test_a_partial_index_hides_no_wheel(upgrade, tmp_path, tmp_path_factory, monkeypatch):
    partial = tmp_path_factory.mktemp("partial")
    publish(partial, [wheel("binary", "1.0", tag="cp38-none-any")], OLD)
    whole = tmp_path_factory.mktemp("whole")
    publish(whole, [wheel("binary", "1.0", tag="cp311-none-any")], OLD)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{partial.as_uri()} {whole.as_uri()}")
    assert upgrade("torch==1.13.1\nbinary==1.0\n").status == 0
    assert listed(tmp_path) == ["torch==2.15.0", "binary==1.0"]


def test_a_set_that_cannot_install_is_not_written(upgrade, tmp_path):
    old = {
        "requirements.txt": "torch==1.13.1\nnumpy==1.19.2\nabandoned\n",
        ".python-version": "3.8",
    }
    result = upgrade(old)
    assert {name: (tmp_path / name).read_text() for name in old} == old
    assert result.status == 1
    assert "requirements.txt cannot be installed: " in result.out
    assert "depends on torch<2" in result.out or "depend on torch<2" in result.out


def test_the_old_cuda_libraries_of_a_frozen_list_go(upgrade, tmp_path):
    assert upgrade("nvidia-cublas-cu11==11.10\ntorch==1.13.1\n").status == 0
    assert listed(tmp_path) == ["torch==2.15.0"]


@pytest.mark.parametrize(
    ("requirement", "said"),
    [
        ("config", "only a build, as with `--venv DIR`, can check grammar"),
        ("gym==0.21", "can check gym"),
        ("stranded==1.0", "there is no wheel for Python 3.11 of stranded"),
        ("private==1.0", "no index has private"),
        ("git+file:///absent.git", "can check git+file:///absent.git"),
    ],
)
def test_what_cannot_be_judged_is_named_and_not_built(upgrade, tmp_path, requirement, said):
    result = upgrade(f"torch==1.13.1\n{requirement}\n")
    assert (result.status, said in result.out) == (1, True)
    assert listed(tmp_path) == ["torch==2.15.0", requirement]
    assert not Path(os.environ["BUILD_LOG"]).exists()


def test_the_rest_is_held_as_of_the_last_commit(upgrade, tmp_path):
    result = upgrade("torch\nmodels\ntable\n")
    held = ["hub==0.4", "models==4.16", "sympy==1.13", "table==0.8", "tokens==0.13"]
    assert listed(tmp_path, "constraints-torch.txt") == [*held, "torch==2.15.0"]
    assert (tmp_path / "requirements.txt").read_text().endswith(f"table\n{LINK}")
    assert "requirements.txt alone installs 2.16.0" in result.out


def test_a_lock_comes_before_the_date(upgrade, tmp_path):
    lock = '[[package]]\nname = "hub"\nversion = "0.9"\n'
    upgrade({"requirements.txt": "torch\nhub\n", "poetry.lock": lock})
    assert "hub==0.9" in listed(tmp_path, "constraints-torch.txt")


def test_so_does_the_current_environment(upgrade, tmp_path, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("current")
    for name, version in (("torch", "1.13.1+cpu"), ("hub", "0.9")):
        info = f"lib/python3.8/site-packages/{name}-{version}.dist-info/METADATA"
        write(home, {info: f"Name: {name}\nVersion: {version}\n"})
    monkeypatch.setenv("VIRTUAL_ENV", str(home))
    upgrade("torch\nhub\n")
    assert "hub==0.9" in listed(tmp_path, "constraints-torch.txt")


def test_a_list_that_an_image_copies_gets_no_link(upgrade, tmp_path):
    result = upgrade({"requirements.txt": "torch\n", "Dockerfile": "COPY requirements.txt .\n"})
    assert (tmp_path / "requirements.txt").read_text() == "torch\n"
    assert "Give pip `-c constraints-torch.txt`" in result.out


def test_one_that_a_workflow_installs_is_held_only_on_the_resolved_python(upgrade, tmp_path):
    job = MATRIX.replace("INSTALLED", "-r requirements.txt")
    upgrade({"requirements.txt": "torch\n", WORKFLOW: job})
    assert (tmp_path / "requirements.txt").read_text() == f"torch\n{LINK}"
    assert 'torch==2.15.0; python_version == "3.11"' in listed(tmp_path, "constraints-torch.txt")
    before = contents(tmp_path)
    torchfix(tmp_path, "upgrade", "--allow-dirty")
    assert contents(tmp_path) == before


def test_a_library_gets_no_constraints(upgrade, tmp_path):
    files = dict.fromkeys(["requirements.txt", "docs/requirements.txt"], "torch>=1.13\nhub\n")
    assert upgrade(files | {"setup.py": ""}).status == 0
    assert not [*tmp_path.rglob("constraints-torch.txt")]


def test_a_package_with_exact_pins_does(upgrade, tmp_path):
    upgrade({"requirements.txt": "torch>=1.13\nhub==0.4\n", "setup.py": ""})
    assert "torch==2.15.0" in listed(tmp_path, "constraints-torch.txt")


def test_a_source_in_an_extra_is_only_noted(upgrade):
    project = '[project]\ndependencies = ["torch"]\noptional-dependencies.a = ["config<3"]\n'
    result = upgrade({"pyproject.toml": project})
    assert (result.status, "can check grammar" in result.out) == (0, True)


def test_a_uv_lock_is_made_again(upgrade, tmp_path):
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    write(tmp_path, {"pyproject.toml": project + 'dependencies = ["torch==1.13.1", "table"]\n'})
    assert Uv(tmp_path).run("lock", "--upgrade-package", "table==0.8").returncode == 0
    assert upgrade({}).status == 0
    lock = (tmp_path / "uv.lock").read_text()
    assert 'name = "torch"\nversion = "2.15.0"' in lock
    assert 'name = "table"\nversion = "0.8"' in lock


def test_without_its_tool_the_command_is_given(upgrade, monkeypatch):
    monkeypatch.setattr(locks, "shutil", SimpleNamespace(which=lambda _: None))
    files = {"pyproject.toml": POETRY.format("1.13.1") + BUILD_SYSTEM}
    result = upgrade(files | {"poetry.lock": '[[package]]\nname = "torch"\nversion = "1.13.1"\n'})
    assert (result.status, "run `poetry update --lock torch`" in result.out) == (1, True)


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("tool", "arguments"), [("pdm", "update --no-sync"), ("poetry", "update --lock")]
)
@pytest.mark.parametrize("fails", [False, True])
def test_the_tool_of_a_lock_moves_only_what_has_to(
    upgrade, tmp_path, tmp_path_factory, monkeypatch, tool, arguments, fails
):
    new = LOCKED.format("torch", "2.15.0")
    script = "echo 'error: no lock' >&2; exit 1" if fails else f"printf '{new}# %s' \"$*\" >$0.lock"
    programs = tmp_path_factory.mktemp("programs")
    write(programs, {tool: "#!/bin/sh\n" + script.replace("$0", tool)})
    (programs / tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    project = '[project]\nname = "app"\nrequires-python = ">=3.11"\n'
    project += 'dependencies = ["torch==1.13.1", "numpy", "table"]\n'
    old = {"torch": "1.13.1", "numpy": "1.19.2", "table": "0.8"}
    lock = "".join(LOCKED.format(*each) for each in old.items())
    result = upgrade({"pyproject.toml": project, f"{tool}.lock": lock})
    expected = lock if fails else f"{new}# {arguments} numpy torch"
    assert (result.status, (tmp_path / f"{tool}.lock").read_text()) == (int(fails), expected)
    assert (f"`{tool} update` failed: error: no lock" in result.out) == fails


@pytest.mark.parametrize("way", ["pip", "file"])
def test_the_users_own_index_is_asked(upgrade, tmp_path_factory, monkeypatch, way):
    own = write(tmp_path_factory.mktemp("own"), dict([wheel("private", "1.0")]))
    monkeypatch.setenv("PIP_FIND_LINKS", str(own) if way == "pip" else "")
    option = f"-f {own.as_uri()}\n" if way == "file" else ""
    assert upgrade(f"{option}torch==1.13.1\nprivate==1.0\n").status == 0


def test_offline_the_code_is_fixed_and_the_page_says_so(upgrade, tmp_path):
    result = upgrade("torch==1.13.1\nnumpy==1.19.2\n", "--offline")
    assert listed(tmp_path) == ["torch==2.15.0", "numpy==1.19.2"]
    assert "Environment: not checked" in result.out
    assert "resolver" not in result.out


def test_so_too_with_no_index_in_reach(upgrade, tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "UV_DEFAULT_INDEX", f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}"
        )
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        result = upgrade("torch==1.13.1\n")
    assert listed(tmp_path) == ["torch==2.15.0"]
    assert "Environment: not checked requirements.txt was not checked" in result.out
    assert "secret" not in result.out + result.err


def test_a_check_and_a_fix_never_resolve(tmp_path, monkeypatch):
    monkeypatch.setattr("torchfix_codemods.resolving.uv.Uv.run", pytest.fail)
    write(tmp_path, {"requirements.txt": "torch==1.13.1\nnumpy==1.19.2\n"})
    assert torchfix(tmp_path, "--fix", "--unsafe-fixes").status == 0
    assert listed(tmp_path) == ["torch==2.15.0", "numpy==1.19.2"]


def test_a_pinned_torch_is_not_said_to_move_on(upgrade, tmp_path):
    assert "alone installs" not in upgrade("torch==1.13.1\ntable\n").out
    assert listed(tmp_path, "constraints-torch.txt") == ["sympy==1.13", "table==0.8"]


def test_a_package_that_takes_the_target_is_no_blocker(upgrade, tmp_path):
    result = upgrade("torch==1.13.1\nxformers==0.0.35\ntorch-tensorrt\n")
    assert (result.status, listed(tmp_path)[0]) == (0, "torch==2.15.0")
    assert torchfix(tmp_path).status == 0


def test_it_does_not_ask_for_what_it_has_added(upgrade, tmp_path):
    files = {"a.py": "import torchaudio\n\ntorchaudio.load('a.wav')\n"}
    files["requirements.txt"] = "torchaudio<2.1\n"
    result = upgrade(files, "--unsafe-fixes", "--offline")
    assert (result.status, listed(tmp_path)) == (0, ["torchaudio<2.12", "torchcodec"])


def test_a_library_locks_the_target_only_for_the_pythons_that_have_it(upgrade, tmp_path):
    project = '[project]\nname = "lib"\nversion = "1"\nrequires-python = ">=3.8"\n'
    project += 'dependencies = ["torch>=1.13", "numpy<1.20"]\n'
    write(tmp_path, {"pyproject.toml": project})
    assert Uv(tmp_path).run("lock", "--upgrade-package", "torch==1.13.1").returncode == 0
    result = upgrade({})
    assert result.status == 0, result.out
    assert (tmp_path / "pyproject.toml").read_text() == project.replace("1.20", "1.24")
    assert 'name = "torch"\nversion = "2.15.0"' in (tmp_path / "uv.lock").read_text()


def test_the_poetry_lock_of_a_library_holds_nothing_up(upgrade):
    files = {"pyproject.toml": "[tool.poetry]\nclassifiers = []\n" + POETRY.format(">=1.13")}
    result = upgrade(files | {"poetry.lock": '[[package]]\nname = "torch"\nversion = "1.13.1"\n'})
    assert (result.status, "so its torch stays" in result.out) == (0, True)


def test_the_value_of_an_option_is_no_package(upgrade):
    image = "FROM python:3.11\nRUN pip install --upgrade-strategy only-if-needed torch\n"
    assert upgrade({"Dockerfile": image}).status == 0


def test_the_other_carets_of_a_library_widen_too(upgrade, tmp_path):
    old = "[tool.poetry]\nclassifiers = []\n" + POETRY.format("^1.2") + 'tokens = "^0.10"\n'
    assert upgrade({"pyproject.toml": old}).status == 0
    new = old.replace("^1.2", ">=1.2,<2.16").replace("^0.10", ">=0.10,<0.14")
    assert (tmp_path / "pyproject.toml").read_text() == new
