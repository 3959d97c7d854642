import os

import pytest

import local_index
from harness import git, torchfix, write
from torchfix_codemods.resolving import uv


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    local_index.fill(folder)
    return folder


@pytest.fixture(autouse=True)
def only_that_index(index, tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "VIRTUAL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("TORCHFIX_OFFLINE")
    scratch = tmp_path_factory.mktemp("uv")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.as_uri())
    monkeypatch.setenv("UV_CACHE_DIR", str(scratch / "cache"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("BUILD_LOG", str(scratch / "builds"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", local_index.COMMITTED)
    uv._pip_settings.cache_clear()


@pytest.fixture
def upgrade(tmp_path):
    """Commits the files, or one list of requirements, and upgrades them."""

    def run(files, *options):
        files = {"requirements.txt": files} if isinstance(files, str) else files
        write(tmp_path, {"train.py": "import torch\n"} | files)
        for command in (["init"], ["add", "."], ["commit", "--allow-empty", "-m", "Start"]):
            git(tmp_path, *command)
        result = torchfix(tmp_path, "upgrade", *options)
        return result._replace(raw=b" ".join(result.raw.split()))

    return run
