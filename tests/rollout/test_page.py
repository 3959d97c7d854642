"""The plan as a page: its size, its honesty, its commands and its formats."""

import json
import re
import shlex

import pytest
from markdown_it import MarkdownIt

from harness import FIXTURES, LOAD, REPOSITORY, contents, torchfix, write
from rollouts import BY_HAND, READER, WRITER, planned, tickets


def monorepo(size):
    files = {}
    for n in range(size):
        files |= {f"busy{n}/requirements.txt": "torch<2.15\n", f"busy{n}/a.py": LOAD * 9}
        files |= {f"busy{n}/save.py": WRITER, f"busy{n}/read.py": READER}
        files |= {f"quiet{n}/requirements.txt": "torch\n", f"quiet{n}/a.py": ""}
    return files


def test_monorepo_fits_a_page_and_json_has_the_rest(tmp_path):
    plan = planned(tmp_path, monorepo(15), "-j1")
    assert len(plan) == 31
    assert {len(plan[f"busy{n}"][4]["places"]) for n in range(15)} == {9}
    assert max(len(steps[5]["places"]) for steps in plan.values()) == 10  # Not 2 for each other.
    page = torchfix(tmp_path, "plan", "-j1").out
    assert len(page.splitlines()) < 140
    assert page.count("2.14 cannot read") == 1
    assert "`--full` gives the steps of 12 more" in page
    assert "and 5 more TOR501; `--full` lists them" in page
    assert re.search(r"Nothing to edit in `\./`, `quiet0/`.*and\s11\smore", page, re.DOTALL)
    assert torchfix(tmp_path, "plan", "-j1", "--full").out.count("TOR501 [*]") == 15 * 9


PACKAGE = '[project]\nname = "a"\ndependencies = ["lightning"]\n'
DOCKERFILE = "FROM python:3.11\nRUN pip install torch==2.4.0\n"


@pytest.mark.parametrize(
    ("name", "text", "code", "is_own"),
    [
        ("pyproject.toml", PACKAGE, "from torch import nn\n", True),
        ("pyproject.toml", PACKAGE, "import lightning\nlightning.Trainer()\n", True),
        ("setup.py", "setup(install_requires=['timm'])\n", LOAD, True),
        ("Dockerfile", DOCKERFILE, LOAD, True),
        ("docker/Dockerfile", "FROM nvcr.io/nvidia/pytorch:24.05-py3\n", LOAD, True),
        ("pyproject.toml", PACKAGE, "import flask\n", False),
        ("pyproject.toml", "[tool.ruff]\n", LOAD, False),
        ("setup.py", "setup(ext_modules=[ops])\n", LOAD, False),
        ("Dockerfile", "FROM python:3.11\n", LOAD, False),
    ],
)
def test_sub_project_that_declares_no_torch(name, text, code, is_own, tmp_path):
    files = {"requirements.txt": "torch\n", f"a/{name}": text, "a/src/x.py": code}
    assert sorted(planned(tmp_path, files)) == [".", *["a"] * is_own]


def test_packages_on_one_pin_move_together_and_are_held_by_it(tmp_path):
    files = {"requirements.txt": "torch==2.14.1\n", "a/x.py": WRITER, "b/x.py": READER}
    plan = planned(tmp_path, files | {"a/pyproject.toml": PACKAGE, "b/pyproject.toml": PACKAGE})
    assert [plan[name][5]["status"] for name in "ab"] == ["verify", "verify"]
    plan = planned(tmp_path, {"a/requirements.txt": "torch>=2.15\n"})
    assert plan["b"][5]["notes"] == [
        "Upgrade this before `a`, since `requirements.txt:1` asks for `torch==2.14.1`."
    ]


def test_requirements_without_code_are_no_sub_project(tmp_path):
    files = {"a.py": LOAD, "docker/requirements.txt": "torch\n", "docs/requirements.txt": "furo\n"}
    assert list(planned(tmp_path, files | {"docs/conf.py": ""})) == ["."]


@pytest.mark.parametrize(
    ("name", "text", "unknown"),
    [
        ("b.py", "def (", [3, 4, 5, 6, 7]),
        ("pytest.ini", "no section", [1, 2, 3, 5, 6]),
        (".github/workflows/ci.yml", "jobs: [python 3.10, pip install torch", [1, 2, 3, 5, 6]),
    ],
)
def test_unread_file_makes_its_steps_unknown(name, text, unknown, tmp_path):
    steps = planned(tmp_path, {"a.py": "", name: text})["."]
    assert [number for number in steps if steps[number]["status"] == "unknown"] == unknown
    result = torchfix(tmp_path, "plan")
    assert f"- {name}: cannot parse" in result.out
    assert result.status == 2


def test_what_was_left_out_is_said(tmp_path):
    files = {"pyproject.toml": '[tool.torchfix]\nignore = ["TOR501"]\nexclude = ["old"]\n'}
    plan = planned(tmp_path, files | {"src/a.py": LOAD, "old/a.py": READER})
    assert (plan["."][4]["status"], plan["."][4]["notes"]) == ("unknown", ["Switched off: TOR501."])
    assert "keeps files out of this plan, 1 in all" in torchfix(tmp_path, "plan").out
    assert "Only `src` was read" in torchfix(tmp_path, "plan", "src").out


def own_commands(plan):
    commands = (c for steps in plan.values() for step in steps.values() for c in step["verify"])
    return [shlex.split(command)[1:] for command in commands if command.startswith("torchfix")]


def test_commands_fail_before_the_upgrade_and_pass_after_it(tmp_path):
    before = tickets(tmp_path / "before")
    after = tickets(tmp_path / "after", fix=True, by_hand=True)
    commands = own_commands(planned(before, {}))
    assert len(commands) == 6
    assert {torchfix(before, *command).status for command in commands} == {1}
    assert {torchfix(after, *command).status for command in commands} == {0}


def test_commands_keep_the_options_and_odd_names(tmp_path):
    job = "-a b'$(c)"
    files = {f"{job}/requirements.txt": "torch\n", f"{job}/a.py": LOAD, f"{job}/old.py": LOAD}
    plan = planned(tmp_path, files, "--exclude", "old.py", "--no-unsafe-fixes", "--ignore", "TOR6")
    (command,) = own_commands({job: plan[job]})
    assert "Found 1 finding." in torchfix(tmp_path, *command).out


def test_names_stay_text(tmp_path):
    job = "a`](x)<img src=x>|*b*\n# c\x1b[2J"
    files = {"a.py": WRITER, f"{job}/requirements.txt": "torch<2.15\n", f"{job}/a.py": READER}
    assert "\x1b" not in torchfix(write(tmp_path, files), "plan").out
    page = torchfix(tmp_path, "plan", "--output-format", "markdown").out
    html = MarkdownIt().enable("table").render(page)
    assert not {"a", "img", "em"} & set(re.findall(r"<(\w+)", html))
    assert (html.count("<h1"), html.count("<h2"), html.count("<td")) == (1, 2, 16)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "does not exist"),
        (["a.py"], "is a file"),
        (["empty"], "no Python or project files"),
        (["--changed"], "needs every file"),
        (["--checkpoints", "a.py"], "--checkpoints: a.py"),
    ],
)
def test_bad_input(arguments, message, tmp_path):
    result = torchfix(write(tmp_path, {"a.py": LOAD, "empty/note.md": ""}), "plan", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def blocks(page, language):
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def test_walk_through_is_real(tmp_path):
    first, upgraded, last = blocks("walk-through.md", "text")
    files = contents(tickets(tmp_path / "first"))
    planned = torchfix(tmp_path / "first", "plan").out
    assert planned == (FIXTURES / "demo-plan.txt").read_text("utf-8"), "run tests/regenerate.py"
    assert first in planned
    assert contents(tmp_path / "first") == files
    changed = torchfix(tmp_path / "first", "upgrade", "--allow-dirty").out.split("\n\n")[1]
    assert changed in upgraded  # The proof suite compares the rest.
    assert last in torchfix(tickets(tmp_path / "last", fix=True, by_hand=True), "plan").out
    assert blocks("walk-through.md", "diff")[0] in BY_HAND.read_text("utf-8")


def test_documented_json_is_real(tmp_path):
    shown = json.loads(blocks("rollout.md", "json")[0])
    real = json.loads(torchfix(tickets(tmp_path), "plan", "--output-format", "json").out)
    evaluation = real["sub_projects"][0]
    step = evaluation["steps"][4] | {"advice": ["..."]}
    step["places"] = step["places"][:1]
    evaluation |= {"held_back": [], "steps": [step]}
    assert shown == real | {"notes": ["..."], "sub_projects": [evaluation]}
