"""What the docs say of sub-projects, the named helper and aliases."""

import pytest

from former_helpers import former_helper
from harness import LOAD, SET, SET_FIXED, contents, fixed, git, torchfix, write

SHARED = ("--nested-tensor-helper", "lib.compat.allow")
LIST, BLOCK = (former_helper(case, "allow") for case in ("entries", "block"))
MANAGER = (
    "@contextlib.contextmanager\ndef allow():\n    import torch._dynamo\n"
    "    with torch.serialization.safe_globals([_rebuild_njt]):\n        yield\n"
)
IN_FUNCTION = "import torch\n\n\ndef read(path):\n    return torch.load(path)\n"
ALIASES = {
    "pyproject.toml": """[tool.torchfix.aliases]
"lib.io.fetch" = "torch.load"
"lib.optim.Lion" = "torch.optim.Optimizer"
"lib.io.start" = "torch.distributed.init_process_group"
"""
}


def test_sub_projects_have_their_own_settings_and_versions(tmp_path):
    git(tmp_path, "init")
    configuration = {
        "pyproject.toml": '[project]\ndependencies = ["torch>=2.14"]\n'
        '[tool.torchfix]\nper-file-ignores = {"tests/" = ["TOR501"]}\n',
        "old/requirements.txt": "torch>=2.4\n",
        "own/pyproject.toml": '[tool.torchfix]\nignore = ["TOR504"]\n',
    }
    names = ["new/a.py", "old/a.py", "old/tests/a.py", "own/a.py", "own/tests/a.py"]
    write(tmp_path, configuration | dict.fromkeys(names, LOAD + SET))
    alone = "".join(torchfix(tmp_path, "--diff", name).out for name in names)
    assert torchfix(tmp_path, "--diff").out == alone
    torchfix(tmp_path, "--fix")
    marks = ("safe_globals", "hasattr", "list(net")
    texts = {name: (tmp_path / name).read_text() for name in names}
    assert {name: [mark for mark in marks if mark in text] for name, text in texts.items()} == {
        "new/a.py": ["safe_globals", "list(net"],
        "old/a.py": ["safe_globals", "hasattr", "list(net"],
        "old/tests/a.py": ["list(net"],
        "own/a.py": ["safe_globals"],
        "own/tests/a.py": ["safe_globals"],
    }


@pytest.mark.parametrize(
    ("helper", "header"),
    [(LIST, "torch.serialization.safe_globals(allow())"), (BLOCK, "allow()"), (MANAGER, "allow()")],
    ids=["list", "block", "context manager"],
)
def test_shared_helper_is_used_as_what_it_returns(tmp_path, helper, header):
    once = fixed(write(tmp_path, {"lib/compat.py": helper}), LOAD, *SHARED)
    assert "from lib.compat import allow\n" in once
    assert f"\nwith {header}:\n" in once
    assert "def " not in once
    assert torchfix(tmp_path, "--select", "TOR501", *SHARED).status == 0


def test_shared_helper_is_recognised_without_the_setting(tmp_path):
    for helper in (LIST, BLOCK, MANAGER):
        once = fixed(write(tmp_path, {"lib/compat.py": helper}), LOAD, *SHARED)
        assert fixed(tmp_path, once) == once


@pytest.mark.parametrize(
    ("files", "options", "reason"),
    [
        ({"lib/compat.py": ""}, (), "does not define the helper"),
        ({"lib/__init__.py": ""}, (), "does not define the helper"),
        ({"lib/compat.py": LIST.replace("allow()", "allow(x)")}, (), "without arguments"),
        ({"lib/compat.py": "allow = []\n"}, (), "must be a function"),
        ({"lib/compat.py": "def allow():\n    return []\n"}, (), "must name `_rebuild_njt`"),
        ({"lib/compat.py": BLOCK.replace("return nullcontext()", "return []")}, (), "always"),
        ({"lib/compat.py": LIST}, ("--min-torch", "2.4"), "allow` return the block"),
        ({"lib/compat.py": "import b\n" + LIST, "b.py": "import a\n"}, (), "cycle of imports"),
        ({"lib/compat.py": LIST, "lib/__init__.py": "import a\n"}, (), "cycle of imports"),
    ],
)
def test_helper_that_cannot_serve(tmp_path, files, options, reason):
    assert fixed(write(tmp_path, files), LOAD, *SHARED, *options) == LOAD
    assert reason in torchfix(tmp_path, "a.py", *SHARED, *options).out


def test_helper_from_outside_the_project_is_an_unsafe_fix(tmp_path):
    assert fixed(tmp_path, LOAD, *SHARED) == LOAD
    assert "safe_globals(allow())" in fixed(tmp_path, LOAD, *SHARED, "--unsafe-fixes")


def test_helper_that_takes_names_is_given_the_safe_ones(tmp_path):
    train = "import argparse, torch\ntorch.save(argparse.Namespace(), 'a.pt')\n"
    write(tmp_path, {"lib/compat.py": former_helper("names", "allow"), "train.py": train})
    once = fixed(tmp_path, LOAD, *SHARED)
    assert '\nwith allow("argparse.Namespace"):\n' in once
    assert fixed(tmp_path, once, *SHARED) == once


def test_load_above_the_helper_in_its_own_module(tmp_path):
    write(tmp_path, {"lib/compat.py": LOAD + LIST})
    assert "move it below the helper" in torchfix(tmp_path, *SHARED).out


def test_package_that_imports_the_helper_and_its_user(tmp_path):
    files = {"lib/__init__.py": "from . import a, compat\n", "lib/compat.py": LIST}
    torchfix(write(tmp_path, files | {"lib/a.py": IN_FUNCTION}), "--fix", *SHARED)
    assert "from lib.compat import allow" in (tmp_path / "lib/a.py").read_text().splitlines()


@pytest.mark.parametrize(
    ("name", "source", "wrapped"),
    [
        ("a.py", "from lib.io import fetch as get\nget(path)\n", True),
        ("a.py", "import lib.io as io\nio.fetch(path)\n", True),
        ("a.py", "from lib import fetch\nfetch(path)\n", True),
        ("src/lib/sub/a.py", "from .. import io\nio.fetch(path)\n", True),
        ("src/lib/io.py", "def fetch(path): ...\nfetch(path)\n", True),
        ("a.py", "from lib.io import fetch\nfetch(path, weights_only=False)\n", False),
        ("a.py", "def fetch(path): ...\nfetch(path)\n", False),
        ("a.py", "from web import fetch\nfetch(path)\n", False),
        ("src/lib/io.py", "def fetch(path): ...\ndef f(fetch):\n    fetch(path)\n", False),
    ],
)
def test_aliased_loader(tmp_path, name, source, wrapped):
    library = {
        "src/lib/__init__.py": "from .io import fetch\n",
        "src/lib/io.py": "fetch = C.load\n",
    }
    torchfix(write(tmp_path, ALIASES | library | {name: source}), "--fix", name)
    text = (tmp_path / name).read_text()
    assert ("with torch.serialization.safe_globals(" in text) == wrapped
    assert text.endswith(source.splitlines()[-1].strip() + "\n")
    assert torchfix(tmp_path, name).status == 0


@pytest.mark.parametrize(
    "start", ["from lib.optim import Lion as Made", "import lib\nclass Made(lib.optim.Lion): ..."]
)
def test_aliased_optimizer(tmp_path, start):
    before, after = (
        f"{start}\n{text.partition('torch.optim.')[2]}".replace("SGD", "Made")
        for text in (SET, SET_FIXED)
    )
    assert fixed(tmp_path, before) == before
    assert fixed(write(tmp_path, ALIASES), before) == after


def test_no_rule_renames_an_alias_or_gives_it_an_argument(tmp_path):
    source = 'import torch\nfrom lib.io import fetch, start\nstart("nccl")\nfetch(path)\n'
    write(tmp_path, ALIASES | {"a.py": source})
    before = contents(tmp_path)
    torchfix(tmp_path, "--fix", "--unsafe-fixes", "--select", "ALL", "--ignore", "TOR501")
    assert contents(tmp_path) == before
