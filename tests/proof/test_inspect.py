"""Every verdict of `torchfix inspect`, against a real load."""

import json

import pytest

from harness import torchfix
from proof.run import ANCIENT, NEW, RELEASES

LOADS = {
    "torch.load": "torch.load({!r})",
    "torch.jit.load": "torch.jit.load({!r})",
    "torch.distributed.checkpoint.load": (
        "import torch.distributed.checkpoint as dcp\n"
        "dcp.load({{'x': torch.zeros(5), 'step': 0}}, checkpoint_id={!r})"
    ),
}
# Allows whatever torch says is missing, to see whether any allowlist could have helped.
ALLOW_EVERYTHING = """
import pkgutil
for name in {names!r}:
    torch.serialization.add_safe_globals([(pkgutil.resolve_name(name.replace("exceptions.", "builtins.")), name)])
"""


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: f"written-by-{release}")
def inspected(request, torches, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    saving = torches.run(request.param, "import save_checkpoints", folder)
    assert saving.error is None, saving.details
    records = json.loads(torchfix(folder, "inspect", ".", "--output-format", "json").out)
    assert [record["path"] for record in records] == sorted(path.name for path in folder.iterdir())
    assert [record for record in records if record["error"]] == []
    return folder, records


def test_verdicts(torches, inspected):
    folder, records = inspected
    wrong = []
    for record in records:
        load = LOADS[record["loader"]].format(record["path"])
        nested = [
            "torch.nested._internal.nested_tensor." + n for n in ("NestedTensor", "_rebuild_njt")
        ]
        names = record["unreviewed"] + nested * ("jagged" in record["nested_tensors"])
        names += ["torch._utils._rebuild_nested_tensor"] * ("strided" in record["nested_tensors"])
        help_offered = record["recipe"] or ALLOW_EVERYTHING.format(names=names)
        bare = torches.on_each(f"import torch\n{load}", folder)
        failing = [release for release, run in bare.items() if run.error]
        helped = (
            torches.on_each(f"import torch\n{help_offered}\n{load}", folder, failing)
            if failing
            else {}
        )
        for release in RELEASES:
            actual = "loads"
            if release in failing:
                actual = "refused" if helped[release].error else "needs-allowlist"
            if actual != record["verdicts"][release.rpartition(".")[0]]["status"]:
                details = helped[release].details[-700:] if helped.get(release) else ""
                wrong.append(f"{record['path']} on {release} really: {actual} {details}")
    assert wrong == [], "\n".join(wrong)


def test_jagged_tensors_from_2_4_are_recognised(torches, tmp_path):
    saving = "import torch\ntorch.save(torch.nested.nested_tensor([torch.ones(2)], layout=torch.jagged), 'a.pt')"
    assert torches.run(ANCIENT, saving, tmp_path).error is None
    (record,) = json.loads(torchfix(tmp_path, "inspect", ".", "--output-format", "json").out)
    assert record["nested_tensors"] == ["jagged"]
    assert torches.run(NEW, "import torch\ntorch.load('a.pt')", tmp_path).error == "UnpicklingError"
    assert torches.run(NEW, record["recipe"] + "torch.load('a.pt')", tmp_path).error is None


def test_every_entry_of_a_recipe_is_needed(torches, inspected):
    folder, records = inspected
    spare = []
    for record in (r for r in records if r["recipe"] and not r["imports"]):
        release = next(
            r for r in RELEASES[::-1] if record["verdicts"][r[:4]]["status"] == "needs-allowlist"
        )
        lines = record["recipe"].splitlines()
        for entry in (line for line in lines if line.startswith("    ")):
            code = "\n".join(line for line in lines if line != entry)
            if not torches.run(release, f"{code}\ntorch.load({record['path']!r})", folder).error:
                spare.append((record["path"], entry))
    assert spare == []
