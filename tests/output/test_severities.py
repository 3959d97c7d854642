"""What a finding does on the target, and what the run makes of that."""

import json

import pytest

from harness import SET, torchfix, write

FILES = {
    "breaks.py": "import torch\ntorch.qr(x)\n",
    "changes.py": "import torch\nweight.require_grad = False\n",
    "warns.py": SET,
}


def test_summary_counts_them_apart_with_the_breaks_first(tmp_path):
    out = torchfix(write(tmp_path, FILES | {"also.py": SET})).out
    assert "On the target release: 1 breaks, 1 changes results, 2 only warn.\n" in out


@pytest.mark.parametrize("mode", [[], ["--diff", "--unsafe-fixes"]])
@pytest.mark.parametrize(
    ("option", "statuses"),
    [
        ([], [1, 1, 1]),
        (["--fail-on=changes-results"], [1, 1, 0]),
        (["--fail-on=breaks"], [1, 0, 0]),
    ],
)
def test_fail_on(tmp_path, mode, option, statuses):
    write(tmp_path, FILES)
    assert [torchfix(tmp_path, name, *mode, *option).status for name in FILES] == statuses


def test_fail_on_is_a_setting_of_each_sub_project(tmp_path):
    lenient = {"a/pyproject.toml": '[tool.torchfix]\nfail-on = "breaks"\n', "a/a.py": SET}
    assert torchfix(write(tmp_path, lenient)).status == 0
    assert torchfix(write(tmp_path, {"b/b.py": SET})).status == 1


def test_every_format_carries_it(tmp_path):
    write(tmp_path, FILES)
    records, sarif, github = (
        torchfix(tmp_path, "--output-format", form).out for form in ("json", "sarif", "github")
    )
    results = json.loads(sarif)["runs"][0]["results"]
    severities = ["breaks", "changes-results", "warns"]
    assert [record["severity"] for record in json.loads(records)] == severities
    assert [result["properties"]["severity"] for result in results] == severities
    assert [result["level"] for result in results] == ["error", "warning", "note"]
    assert [line.split()[0] for line in github.splitlines()] == ["::error", "::warning", "::notice"]


@pytest.mark.parametrize(("count", "lines"), [(4, 0), (5, 1)])
def test_many_findings_with_one_remedy_take_one_line(tmp_path, count, lines):
    write(tmp_path, {"a.py": "import torch\n" + "torch.nn.Softmax()\n" * count})
    assert torchfix(tmp_path).out.count(f"{count} of TOR110 only warn, with one remedy") == lines
