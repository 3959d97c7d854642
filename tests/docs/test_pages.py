import re
import sys

import pytest

from harness import REPOSITORY, torchfix, write
from reference import PAGES
from torchfix.cli.check import check
from torchfix_codemods.rules import all_rules


def read(name):
    return (REPOSITORY / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", read(name))


@pytest.mark.parametrize("name", PAGES)
def test_generated_page_is_current(name):
    assert read(f"docs/{name}") == PAGES[name](), "run tests/regenerate.py"


def test_readme_diff_is_real():
    patch = torchfix(REPOSITORY, "upgrade", "--diff", "fixtures/before/demo").out.splitlines()
    shown = "".join(blocks("README.md", "diff")).splitlines()
    assert shown
    assert [line for line in shown if line not in patch] == []


def test_every_option_is_documented():
    names = [max(p.opts, key=len).lstrip("-") for p in check.params if p.name != "paths"]
    assert [
        name for name in names if not re.search(rf"`(--)?{name}\b", read("docs/usage.md"))
    ] == []


def test_help_is_short_and_leaves_the_rules_to_explain(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown, explained = (torchfix(tmp_path, word).out for word in ("--help", "explain"))
    assert 0 < len(shown.splitlines()) <= 70
    assert [rule.name for rule in all_rules() if rule.name in shown] == []
    assert [rule.name for rule in all_rules() if rule.name not in explained] == []


@pytest.mark.parametrize("kind", range(3), ids=["rule", "libcst", "bowler"])
def test_example_codemods_work(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(sys, "path", list(sys.path))
    before, after, *examples, _ = blocks("docs/extending.md", "python")
    write(tmp_path, {"a.py": before, "example.py": examples[kind]})
    assert torchfix(tmp_path, "--fix", "--codemod", "example.py").status == 0
    assert (tmp_path / "a.py").read_text() == after


def test_python_api_example_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("docs/extending.md", "python")[-1], names)
    assert names["result"].fixed


@pytest.mark.parametrize(
    "page", [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(
        r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")
    ):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
