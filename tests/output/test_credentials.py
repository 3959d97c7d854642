"""No password or token of an address is repeated, in any output."""

import io
import json
import shlex
import subprocess
import sys
from unittest import mock

import pytest

import torchfix as library
from harness import contents, git, torchfix, write
from torchfix.model.credentials import masked
from torchfix.output import reporter, terminal

SECRET = "zq7hush9hush"
HOST = "mirror.example.invalid"
WHEEL = "torch-2.4.0-cp311-cp311-linux_x86_64.whl"
ADDRESSES = [
    f"https://bob:{SECRET}@{HOST}/{WHEEL}",
    f"https://{SECRET}@{HOST}/{WHEEL}",
    f"https://{SECRET}:{SECRET};{SECRET}@{HOST}/{WHEEL}",
    f"https://bob@example.com:{SECRET}@{HOST}/{WHEEL}",
    f"https://bob:{SECRET}/{SECRET}@{HOST}/{WHEEL}",
    f"https://{HOST}/{WHEEL}?sv=1&sig={SECRET}",
    f"https://{HOST}/t/{SECRET}/{WHEEL}",
]


def files_with(url):
    index, old_torch = url.replace(WHEEL, "simple"), "torch==2.4.0"
    cells = [{"cell_type": "code", "source": [f"!pip install {old_torch} -i {index} '{url}'"]}]
    steps = f'    steps:\n      - run: pip install {old_torch} -f "{index}" "torch @ {url}"\n'
    return {
        "a/requirements.txt": f"torch @ {url}\n",
        "b/requirements.txt": f"{url}\n",
        "c/requirements.txt": f"--extra-index-url {index}\n{old_torch}\n",
        "d/pyproject.toml": f'[project]\ndependencies = ["torch @ {url}"]\n',
        "e/pyproject.toml": f'[tool.poetry.dependencies]\ntorch = {{ url = "{url}" }}\n',
        "f/setup.py": f'import setuptools\nsetuptools.setup(install_requires=["torch @ {url}"])\n',
        "g/Dockerfile": f'FROM python:3.9\nARG W="{url}"\nRUN pip install "torch @ $W"\n',
        "h/environment.yml": f"dependencies:\n  - {index}::pytorch=2.4.0\n",
        "i/install.sh": f"pip install {old_torch} --index-url '{index}'\n",
        "j/Jenkinsfile": f"sh 'pip install {old_torch} -i {index} {url}'\n",
        "k/n.ipynb": json.dumps({"cells": cells}),
        "l/load.py": f'import torch\ntorch.symeig(fetch("{url}"))\n',
        "m/requirements.txt": f"torchvision @ {url.replace('torch-2.4', 'torchvision-0.19')}\n",
        "m/scale.py": "import torch\ntorch.cuda.amp.GradScaler()\n",
        "n/environment.yml": f"dependencies: [torch\n  - {url}: : [\n",
        ".github/workflows/ci.yml": f"jobs:\n  a:\n    runs-on: ubuntu-latest\n{steps}",
    }


@pytest.fixture(params=ADDRESSES)
def project(request, tmp_path):
    path = write(tmp_path / "project", files_with(request.param))
    git(path, "init")
    git(path, "config", "user.name", "test")
    git(path, "config", "user.email", "test@example.com")
    git(path, "add", ".")
    git(path, "commit", "-m", "all")
    return path


def leaks(text):
    """Half of a secret counts too."""
    return [line for line in text.splitlines() if "zq7" in line or "hush" in line]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("git+ssh://bob:pw@h.invalid/r.git@v1", "git+ssh://****@h.invalid/r.git@v1"),
        ("see `https://h.invalid/a?k=v&s=t#sha256=1`.", "see `https://h.invalid/a?****#sha256=1`."),
        ("from https://h.invalid/a?token. Then", "from https://h.invalid/a?****. Then"),
        ("$BASE/torch.whl?sig=abc", "$BASE/torch.whl?****"),
        ("INDEX=bob:pw@h.invalid/simple", "INDEX=****@h.invalid/simple"),
        ("https://${{ vars.U }}:pw@h.invalid/", "https://${{ vars.U ****@h.invalid/"),
        ("cut at https://aws:eyJ2ZXIi", "cut at https://****"),
        ("cut at https://" + "t" * 300, "cut at https://****"),
        ("https://dl.cloudsmith.io/abc/org/repo/", "https://dl.cloudsmith.io/****/org/repo/"),
        ("https://pypi.fury.io/abc/org/", "https://pypi.fury.io/****/org/"),
    ],
)
def test_what_is_masked(text, expected):
    assert masked(text) == masked(expected) == expected
    assert len(masked(text, keep_columns=True)) == len(text)


@pytest.mark.parametrize(
    "text",
    [
        "git+https://h.invalid:8443/org/torch.git@v2.4.0#egg=torch",
        "git+ssh://git@h.invalid/org/torch.git",
        "git@h.invalid:org/torch.git",
        "docker://pytorch:2.4@sha256:ab12",
        "https://h.invalid/packages/source/t/torchvision/x.tar.gz",
        "http://[::1]:8080/simple",
        'f"tcp://localhost:{port}", f"http://localhost:{port}"',
        "x[0:n@w.data] if y else None  # why?",
        "data/what?.py",
    ],
)
def test_what_is_not(text):
    assert masked(text) == text


def test_check_and_plan_in_every_format(project):
    commands = [["--output-format", form] for form in ("text", "json", "sarif", "github")]
    commands += [["plan", "--full", "--output-format", f] for f in ("text", "markdown", "json")]
    commands += [["plan", "--output-format", "html"], ["--fix"], ["upgrade"]]
    for command in commands:
        result = torchfix(project, *command, *["--allow-dirty"] * (command == ["upgrade"]))
        assert (command, leaks(result.out + result.err)) == (command, [])
        assert WHEEL in result.out


def test_the_excerpt_on_a_terminal(project):
    screen = io.StringIO()
    with mock.patch.object(reporter, "open_stream", lambda _: terminal.Terminal(screen)):
        torchfix(project)
    lines = screen.getvalue().splitlines()
    assert leaks(screen.getvalue()) == []
    at = next(n for n, line in enumerate(lines) if line.startswith("1 | https://"))
    assert lines[at + 1].index("^") == lines[at].index("torch-2.4.0")


def test_descriptions_commits_and_the_script(project, tmp_path):
    result = torchfix(project, "split", "--by=directory", "--unsafe-fixes", "--out=../out")
    pages = b"".join(contents(tmp_path / "out").values()).decode()
    log = git(project, "log", "--all", "--format=%B").stdout.decode()
    assert (WHEEL in pages, "TOR602" in log) == (True, True)
    assert leaks(result.out + result.err + pages + log) == []


def test_the_api_and_flake8(project):
    names = ("a/requirements.txt", "f/setup.py", "l/load.py")
    found = [library.check_source((project / n).read_text(), project / n) for n in names]
    assert (all(found), leaks(repr(found))) == (True, [])
    command = [sys.executable, "-m", "flake8", "--select=TOR", "f"]
    said = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert (WHEEL in said, leaks(said)) == (True, [])


def test_a_patch_applies_and_a_question_is_masked(tmp_path):
    before = f"pip install torch==2.14.1 -i https://bob:{SECRET}@{HOST}/simple\n"
    git(write(tmp_path, {"install.sh": before}), "init")
    asked = torchfix(tmp_path, "--interactive", "--unsafe-fixes", stdin=b"n\n").err
    assert (f"+pip install torch==2.15.0 -i https://****@{HOST}" in asked, leaks(asked)) == (1, [])
    diff = torchfix(tmp_path, "--diff", "--unsafe-fixes")
    git(tmp_path, "apply", stdin=diff.raw)
    assert (tmp_path / "install.sh").read_text() == before.replace("2.14.1", "2.15.0")
    assert leaks(diff.err) == []


@pytest.mark.parametrize("userinfo", [SECRET * 15, f"aws:{SECRET * 300}"], ids=["short", "long"])
def test_a_failure_of_the_tests_that_is_cut_short(tmp_path, userinfo):
    write(tmp_path, {"fail.py": f'raise OSError("cannot fetch https://{userinfo}@{HOST}/a")\n'})
    command = f"{shlex.quote(sys.executable)} fail.py {ADDRESSES[0]}"
    result = torchfix(tmp_path, "upgrade", "--allow-dirty", "--test", command)
    assert "OSError: cannot fetch https://****" in result.out
    assert leaks(result.out + result.err) == []


def test_errors(tmp_path):
    result = torchfix(write(tmp_path, {"a.py": ""}), "--select", ADDRESSES[0])
    assert (result.status, HOST in result.err, leaks(result.err)) == (2, True, [])
    with pytest.raises(library.UsageError, match=rf"\*@{HOST}"):
        library.check_source("", select=[ADDRESSES[0]])


def test_the_baseline_holds_not_even_a_hash_of_one(project):
    torchfix(project, "--write-baseline", "first.txt")
    rotated = {n: data.replace(b"zq7", b"other") for n, data in contents(project).items()}
    torchfix(write(project, rotated), "--write-baseline", "second.txt")
    assert (project / "first.txt").read_text().count("TOR") > 10
    assert (project / "first.txt").read_text() == (project / "second.txt").read_text()


@pytest.mark.parametrize("command", [[], ["inspect"], ["--checkpoints"]])
def test_an_address_that_is_given_as_a_path(tmp_path, command):
    result = torchfix(tmp_path, *command, ADDRESSES[0])
    assert HOST in result.err and SECRET not in result.err
