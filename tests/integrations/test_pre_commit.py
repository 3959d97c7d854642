"""The hooks, installed and run by pre-commit itself."""

import json
import os
import shutil
import subprocess
import sys

from harness import REPOSITORY, SET, SET_FIXED, git, write

HOOK_FILES = (".pre-commit-hooks.yaml", "LICENSE", "README.md", "pyproject.toml")


def test_hooks(tmp_path):
    hooks = write(
        tmp_path / "hooks", {name: (REPOSITORY / name).read_bytes() for name in HOOK_FILES}
    )
    for name in ("src", "codemods"):
        shutil.copytree(
            REPOSITORY / name, hooks / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    git(hooks, "init")
    git(hooks, "add", ".")
    git(hooks, "commit", "-m", "hooks")
    revision = git(hooks, "rev-parse", "HEAD").stdout.decode().strip()
    files = {
        ".pre-commit-config.yaml": (
            f"repos:\n- repo: {hooks}\n  rev: '{revision}'\n"
            "  hooks:\n  - id: torchfix\n  - id: torchfix-check\n  - id: torchfix-project-files\n"
        ),
        "pyproject.toml": '[tool.torchfix]\nexclude = ["old"]\n',
        "old.py": SET,
    }
    project = write(tmp_path / "project", files)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "old")
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": SET}]})
    new = {"new.py": SET, "old/v.py": SET, "n.ipynb": notebook, "requirements.txt": "torch<2"}
    scripts = {"bin/train": "#!/usr/bin/env python3", "bin/uv": "#!/usr/bin/env -S uv run --script"}
    new |= {name: f"{shebang}\n{SET}" for name, shebang in scripts.items()}
    new |= {"UP.PY": SET, "N.IPYNB": notebook, "NOTES": f"Like this:\n{SET}", "a.tex": SET}
    (write(project, new) / "bin/uv").chmod(0o755)
    git(project, "add", ".")

    def run(hook):
        command = [sys.executable, "-m", "pre_commit", "run", hook]
        environment = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "cache")}
        return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)

    checked = run("torchfix-check")
    assert (checked.returncode, (project / "new.py").read_text()) == (1, SET)
    assert "new.py:3:17: TOR504" in checked.stdout
    assert "n.ipynb:cell 1:3:17: TOR504" in checked.stdout
    found = {line.split(":")[0] for line in checked.stdout.splitlines() if "TOR" in line}
    assert found == {"new.py", "n.ipynb", "UP.PY", "N.IPYNB", *scripts}
    assert "requirements.txt:1:1: TOR602" in run("torchfix-project-files").stdout

    assert "files were modified by this hook" in run("torchfix").stdout
    texts = [(project / name).read_text() for name in ("new.py", "old.py", "old/v.py")]
    assert texts == [SET_FIXED, SET, SET]

    git(project, "add", ".")
    assert (run("torchfix").returncode, run("torchfix-check").returncode) == (0, 0)

    # Its only finding warns, and has no fix.
    warns = "import torch\n\ntorch.range(0, 1, step)\n"
    git(write(project, {"new.py": warns, "third_party/v.py": SET}), "add", ".")
    for hook in ("torchfix", "torchfix-check"):
        passed = run(hook)
        assert passed.returncode == 0
        assert "new.py:3:1: TOR101" in passed.stdout
        assert "Left alone 1 generated or vendored file" in passed.stdout
    git(write(project, {"pyproject.toml": '[tool.torchfix]\nfail-on = "warns"\n'}), "add", ".")
    assert run("torchfix").returncode == 1
