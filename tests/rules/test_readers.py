"""Each format is read as its own tool reads it."""

import json
import re

import pytest
import yaml

from harness import REPOSITORY, contents, torchfix, write
from torchfix_codemods.jobs.kinds import FILES, LOCKS

CI = ".github/workflows/ci.yml"
PIN = "torch==2.4.0\n"
WHEEL = "https://a.io/torch-2.4.0%2Bcpu-cp312-cp312-linux_x86_64.whl"
SCRIPT = '# /// script\n# dependencies = [\n#   "torch==2.4.0",\n# ]\n# ///\nimport torch\n'
OLD_IMAGE = "FROM python:3.10\n"
TOX = "[tox]\nenvlist = {}\nskipsdist = true\n[testenv]\n{}\n"


def found(directory, files):
    result = torchfix(write(directory, files), "--select", "TOR6", "--output-format", "json")
    assert result.status != 2, result.err
    names = ((r["filename"].removeprefix(f"{directory}/"), r) for r in json.loads(result.out))
    return [f"{name}:{r['location']['row']} {r['code']}" for name, r in names]


@pytest.mark.parametrize(
    "files",
    [
        {"a.sh": "pip install -qr gpu.txt\n", "gpu.txt": PIN},
        {"a.sh": "python -u -m pip install -U \\\n  -rgpu.txt\n", "gpu.txt": PIN},
        {"requirements.txt": "-r deps/more\n", "deps/more": "-c gpu.pip", "deps/gpu.pip": PIN},
        {"tox.ini": "[testenv]\ndeps = -r{toxinidir}/gpu.txt\n", "gpu.txt": PIN},
        {"a.py": SCRIPT},
        {"cog.yaml": f"build:\n  python_packages:\n    - {PIN}"},
        {"Pipfile": '[packages]\ntorch = "==2.4.0"\n'},
        {"Pipfile": '[dev-packages]\ntorch = {version = "==2.4.0", index = "pypi"}\n'},
        {"Dockerfile": f"FROM a\nCOPY <<EOF /r.txt\n{PIN}EOF\nRUN pip install -r /r.txt\n"},
        {"Dockerfile": f"FROM a\nCOPY <<a <<b /x/\nc\na\n{PIN}b\nRUN pip install -r /x/b\n"},
        {"Dockerfile": f"FROM a\nRUN cat > r <<-'EOF' && pip install -r r\n\t{PIN}\tEOF\n"},
        {"Dockerfile": f"FROM a\nRUN <<EOF bash -e\npip install {PIN}EOF\n"},
        {"Containerfile": f"FROM a\nRUN echo $((1<<n)) '<<a'\nRUN pip install {PIN}"},
        {"a.sh": 'echo "torch==2.4.0" > r.txt\npip install -r r.txt\n'},
        {"a.sh": 'LOG="$(pip install torch==2.4.0)"\n'},
        {"a.sh": f"echo $'it\\'s' $((1 << 2))\npip install >log {PIN}"},
        {"a.sh": "a | b | c\npip install -q torch==2.4.0 > log\n"},
        {"a.sh": "uv run --with torch==2.4.0 a.py\n"},
        {"tox.ini": TOX.format("py312", f"deps =\n  gpu: {PIN}").replace("gpu: ", "")},
    ],
)
def test_pin_is_raised(tmp_path, files):
    result = torchfix(write(tmp_path, files), "--fix", "--unsafe-fixes")
    assert result.status == 0, result.out + result.err
    assert contents(tmp_path) == {
        n: t.replace("2.4.0", "2.15.0").encode() for n, t in files.items()
    }


def test_included_file_is_known_when_it_is_named_alone(tmp_path):
    write(tmp_path, {"requirements.txt": "-r gpu.txt\n", "gpu.txt": PIN, "notes.txt": PIN})
    assert "gpu.txt:1:1: TOR602" in torchfix(tmp_path, "gpu.txt").out
    assert "notes.txt" not in torchfix(tmp_path).out


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "pyproject.toml": '[project]\ndependencies = ["torch"]\n[tool.uv.sources]\n'
                f'torch = [{{ url = "{WHEEL}", marker = "sys_platform == \'linux\'" }}]\n'
            },
            ["pyproject.toml:4 TOR602"],
        ),
        ({"pdm.lock": '[[package]]\nname = "torch"\nversion = "2.4.0"\n'}, ["pdm.lock:3 TOR602"]),
        (
            {"Pipfile.lock": '{"default": {"torch": {"hashes": [],\n"version": "==2.4.0"}}}'},
            ["Pipfile.lock:2 TOR602"],
        ),
        (
            {"Pipfile": '[packages]\ntorch = "*"\n[requires]\npython_version = "3.10"\n'},
            ["Pipfile:4 TOR601"],
        ),
        (
            {"a.py": SCRIPT.replace("# dep", '# requires-python = ">=3.9"\n# dep')},
            ["a.py:2 TOR601", "a.py:4 TOR602"],
        ),
        (
            {"Dockerfile": f"{OLD_IMAGE}COPY <<EOF /r.txt\n{PIN}EOF\nRUN pip install -r /r.txt\n"},
            ["Dockerfile:1 TOR601", "Dockerfile:3 TOR602"],
        ),
        (
            {
                "Dockerfile": f"{OLD_IMAGE}COPY requirements-docs.txt requirements.txt\n"
                "RUN pip install -r requirements.txt\n",
                "requirements.txt": "torch\n",
                "requirements-docs.txt": "sphinx\n",
            },
            [],
        ),
        ({"Dockerfile": f"{OLD_IMAGE}RUN python <<EOF\npip install torch\nEOF\n"}, []),
        (
            {
                "a.sh": "pyenv local 3.9\n(cd docs && make)\npip install -r requirements.txt\n",
                "requirements.txt": "torch\n",
                "docs/requirements.txt": "sphinx\n",
            },
            ["a.sh:1 TOR601"],
        ),
    ],
)
def test_findings(tmp_path, files, expected):
    assert found(tmp_path, files) == expected


@pytest.mark.parametrize(
    ("envlist", "keys", "expected"),
    [
        ("py39-lint, py312-test", "deps = test: torch", []),
        ("py39-{lint,test}", "deps = test: torch", ["2 TOR601"]),
        ("py39-lint", "deps = !lint: torch", []),
        ("py39-a, py312-a-b", "deps = a-b: torch", []),
        ("py39-b", "deps = a, b: torch", ["2 TOR601"]),
        ("py3{10-12}", "deps = torch>=2.15", ["2 TOR601"]),
        ("lint-py{39,312}", "deps = py{39,310}: torch", ["2 TOR601"]),
        ("a, b", "deps = b: torch\nbasepython =\n  a: python3.9\n  b: python3.12", []),
        ("py312", "deps = gpu: torch==2.4.0", ["5 TOR602"]),
        ("py312-{old,new}", "deps =\n  old: torch==2.4.0\n  new: torch", []),
        ("py39-a", "[testenv:py{39,312}-{a,b}]\ndeps = torch", ["2 TOR601"]),
    ],
)
def test_tox_factors(tmp_path, envlist, keys, expected):
    files = {"tox.ini": TOX.format(envlist, keys)}
    assert found(tmp_path, files) == [f"tox.ini:{each}" for each in expected]


@pytest.mark.parametrize(
    ("job", "lines"),
    [
        ("{extends: .a, image: {entrypoint: ['']}}", [2]),
        ("{extends: [.a, .b]}", []),
        ("{extends: [.b, .a]}", [2]),
        ("{extends: .a, image: null}", []),
        ("{script: 'pip install $P'}", [1]),
        ("{script: 'pip install $P', inherit: {variables: false}}", []),
        ("{script: 'pip install $P', inherit: {variables: [P]}}", [1]),
        ("{extends: .from-an-included-file, script: pip install torch}", []),
    ],
)
def test_gitlab_extends(tmp_path, job, lines):
    text = (
        "image: python:3.8\n"
        ".a: {image: {name: 'python:3.9'}, script: pip install torch}\n"
        ".b: {image: {name: 'python:3.12'}}\n"
        f"variables: {{P: torch}}\njob: {job}\n"
    )
    expected = [f".gitlab-ci.yml:{line} TOR601" for line in lines]
    assert found(tmp_path, {".gitlab-ci.yml": text}) == expected


@pytest.mark.parametrize(
    ("step", "line"),
    [
        ("{run: 'true', env: {T: 2.1.0}}", 1),
        ("{run: export T=2.1.0}", 1),
        ("{run: 'echo T=2.1.0 >> $GITHUB_ENV'}", 5),
        ("{run: 'echo T=2.1.0 >> $GITHUB_ENV', if: false}", 1),
    ],
)
def test_only_github_env_outlives_a_step(tmp_path, step, line):
    steps = f"      - {step}\n      - run: pip install torch==$T\n"
    text = f"env: {{T: 2.4.0}}\njobs:\n  a:\n    steps:\n{steps}"
    assert found(tmp_path, {CI: text}) == [f"{CI}:{line} TOR602"]


@pytest.mark.parametrize(
    "name",
    [
        *("Dockerfile", "a/Dockerfile.gpu", "Dockerfile-dev", "Containerfile", "gpu.dockerfile"),
        *("Dockerfile.md", "dockerfile_test.py", "Dockerfile.dockerignore", ".env.local", ".envrc"),
        *("Pipfile", "pdm.lock", "Pipfile.lock", "Cargo.lock", "requirements/a/b.txt", "notes.txt"),
        *("a.zsh", "a.pbs", "a.yml", "tox.ini"),
    ],
)
def test_hook_is_given_the_files_that_are_read(name):
    hook = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())[-1]
    assert bool(re.search(hook["files"], name)) == bool(re.search(f"{FILES}|{LOCKS}", f"/{name}"))


@pytest.mark.parametrize("name", ["a/main.tf", "_helpers.tpl", "BUILD", "Jenkinsfile", "pixi.toml"])
def test_hook_is_given_build_files_and_passes_clean_ones(tmp_path, name):
    hook = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())[-1]
    assert re.search(hook["files"], name)
    assert torchfix(write(tmp_path, {name: "not { python\n"}), name).status == 0


def test_edit_lands_after_characters_of_several_bytes(tmp_path):
    text = f"name: {'é簇👩' * 40}\njobs:\n  a:\n    steps:\n      - run: pip install {PIN}"
    torchfix(write(tmp_path, {CI: text}), "--fix", "--unsafe-fixes")
    assert contents(tmp_path) == {CI: text.replace("2.4.0", "2.15.0").encode()}
