import os
import re
import subprocess
import sys

from harness import REPOSITORY, SET, git, write
from torchfix.cli.split import split

GUIDE = (REPOSITORY / "docs/rollout.md").read_text("utf-8")


def test_every_option_of_its_own_is_documented():
    own = split.callback.__annotations__.keys() - {"paths", "jobs"}
    flags = [parameter.opts[0] for parameter in split.params if parameter.name in own]
    assert flags
    assert [flag for flag in flags if f"`{flag}" not in GUIDE] == []


def test_the_recipe_for_many_repositories(repo, tmp_path):
    git(repo.commit({"a/x.py": SET}).path, "clone", ".", "../plain")
    repo.commit({".github/CODEOWNERS": "* @team"})
    write(tmp_path, {"repositories.txt": "plain\nmissing\nrepo\n"})
    recipe = re.search(r"(?ms)^while read.*?^done[^\n]*", GUIDE)[0]
    script = f'torchfix() {{ "$PYTHON" -m torchfix "$@"; }}\n{recipe}'
    variables = os.environ | {"PYTHON": sys.executable}
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env=variables, check=True)
    for name, branch in (("plain", "a"), ("repo", "team")):
        assert f"--head=torchfix/{branch} " in (tmp_path / f"out/{name}/publish.sh").read_text()
