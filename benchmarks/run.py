"""Measures torchfix beside Meta's TorchFix, ruff and django-upgrade. Exits with 1 on a miss."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from growth import growth, memory
from measuring import Cost, measure, median_cpu
from workspace import CHECKOUT, HOME, LIBRARIES, META, PEERS, environment, library, monorepo

_TIMM = next(pin for pin in LIBRARIES if pin.startswith("timm="))
_ROUNDS = 9
_CACHE = ".torchfix_cache"


class Row(NamedTuple):
    work: str
    value: float
    detail: str
    at_least: float = 0
    at_most: float = float("inf")

    def holds(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        goal = f">= {self.at_least:g}" if self.at_least else f"<= {self.at_most:g}"
        if not self.at_least and self.at_most == float("inf"):
            goal = "Reference"
        verdict = "" if self.holds() else " MISSED"
        return f"| {self.work} | {self.value:.2f}{verdict} | {goal} | {self.detail} |"


def beside_ruff(tools: Path) -> Iterator[Row]:
    """In turns. The edited files are seeded draws, and each gains a comment."""
    ruff = [tools / "ruff", "check", "--no-cache", "--isolated", "."]
    rounds = []
    with tempfile.TemporaryDirectory(dir=HOME) as name:
        timm = Path(shutil.copytree(library(_TIMM), Path(name, "timm")))
        for edited in random.Random(0).sample(sorted(timm.rglob("*.py")), _ROUNDS):
            shutil.rmtree(timm / _CACHE, ignore_errors=True)
            costs = [measure(command, timm).cpu for command in (ruff, *[[tools / "torchfix"]] * 2)]
            _edit(edited)
            rounds.append([*costs, measure([tools / "torchfix"], timm).cpu])
    peer, *own = map(median, zip(*rounds, strict=True))
    works = ("First check of timm", "Second check of timm", "The same with one file changed")
    for work, cpu in zip(works, own, strict=True):
        yield Row(f"{work}, over ruff", cpu / peer, f"{cpu:.2f} s, {peer:.2f} s")


def _edit(path: Path, line: bytes = b"# An edit.") -> None:
    """Replaces the file, since the copies in a monorepo are links to one."""
    text = path.read_bytes()
    path.unlink()
    path.write_bytes(b"%b\n%b\n" % (text, line))


def beside_meta(tools: Path) -> Iterator[Row]:
    """Meta's tool always prints its diff, so one run of it serves for both."""
    meta = measure([environment("meta", META) / "torchfix", "-j", "1", "."], library(_TIMM)).cpu
    ours = [[tools / "torchfix", "-n", "."], [tools / "torchfix", "-n", "--diff", "."]]
    check, diff = median_cpu(ours, library(_TIMM), 3)
    yield Row("Meta's over a check of timm", meta / check, f"{meta:.0f} s, {check:.2f} s")
    yield Row("Meta's over `--diff` on timm", meta / diff, f"{meta:.0f} s, {diff:.2f} s")


def hook(tools: Path) -> Iterator[Row]:
    """The cache is warm, and each file has just been edited, as it has in a real hook."""
    root = monorepo(10)
    listed = measure([tools / "torchfix", "--output-format", "json", "team0"], root, cores=2)
    records = json.loads(listed.output)
    fixable = {root / record["filename"] for record in records if record["fix"]}
    files = sorted(p for p in (root / "team0").rglob("*.py") if b"torch" in p.read_bytes())
    files = [path for path in files if path not in fixable]

    def cost(paths: list[Path], *command: str | Path) -> float:
        for path in paths:
            _edit(path)
        return measure([*command, *paths], root).cpu

    ours = (tools / "torchfix", "check", "--force-exclude")
    ratios, usual = [], []
    for seed in range(_ROUNDS):
        five = random.Random(seed).sample(files, 5)
        peer = (tools / "django-upgrade", "--check")
        turns = [(cost(five, *ours, "--fix"), cost(five, *peer)) for _ in range(7)]
        own, theirs = map(median, zip(*turns, strict=True))
        ratios.append(own / theirs)
        usual.append(own)
    detail = f"{median(usual):.2f} s; the worst of {_ROUNDS} draws is {max(ratios):.2f}"
    yield Row("Hook on 5 files, over django-upgrade", median(ratios), detail)

    # For each rule and library, one file with a finding.
    samples = {(r["name"], r["filename"].split("/")[1]): root / r["filename"] for r in records}
    edited, again, importing = {}, {}, {}
    paths = sorted(set(samples.values()))
    for path in paths:
        edited[path], again[path] = cost([path], *ours), measure([*ours, path], root).cpu
    for path in paths:
        _edit(path, b"import another")
        importing[path] = measure([*ours, path], root).cpu
    cases = {"just edited": edited, "run again": again, "with a new import": importing}
    for work, costs in cases.items():
        worst = max(costs.values())
        detail = (
            f"{worst:.1f} s; the median of {len(costs)} files is {median(costs.values()):.2f} s"
        )
        yield Row(f"Worst hook, {work}, over the usual", worst / median(usual), detail, at_most=4)
    subprocess.run(["git", "checkout", "--quiet", "."], cwd=root, check=True)


def scale(tools: Path) -> Iterator[Row]:
    def first(copies: int) -> Cost:
        shutil.rmtree(monorepo(copies) / _CACHE, ignore_errors=True)
        return measure(check, monorepo(copies))

    check = [tools / "torchfix", "-j", "1"]
    before, large, after = map(first, (1, 10, 1))
    small = (before.cpu + after.cpu) / 2
    checked = large.output.decode().rpartition("Checked ")[2].partition(".")[0]
    detail = f"{large.cpu:.0f} s for {checked}, {small:.1f} s"
    yield Row("Ten times the files", large.cpu / small, detail, at_most=11)
    yield Row("Its memory, MB", large.megabytes, "the largest process", at_most=250)
    yield Row("Its first output, s", large.first_output, "through a pipe", at_most=2)
    if (second := measure(check, monorepo(10))).output != large.output:
        sys.exit("the output depends on the cache")
    yield Row(
        "The second check, over it", second.cpu / large.cpu, f"{second.cpu:.1f} s", at_most=0.1
    )


def workers(tools: Path) -> Iterator[Row]:
    commands = [[tools / "torchfix", "-n", "-j", jobs] for jobs in "12"]
    rounds = [[measure(command, monorepo(1), cores=2) for command in commands] for _ in range(3)]
    if len({cost.output for costs in rounds for cost in costs}) > 1:
        sys.exit("the output depends on the number of workers")
    one, two = (median(cost.wall for cost in column) for column in zip(*rounds, strict=True))
    yield Row("One worker over two, wall time", one / two, f"{one:.1f} s, {two:.1f} s", 1.6)


def checkpoint(tools: Path) -> Iterator[Row]:
    tiny = CHECKOUT / "fixtures/checkpoints/plain-2.15.0.pt"
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        large = Path(shutil.copy(tiny, folder))
        with zipfile.ZipFile(large, "a") as archive:
            storages = archive.namelist()[0].partition("/")[0] + "/data"
            for number in range(1, 1001):
                archive.writestr(f"{storages}/{number}", bytes(4_000_000))
        commands = [[tools / "torchfix", "inspect", path] for path in (large, tiny)]
        big, small = median_cpu(commands, HOME, 9)
    detail = f"{big:.2f} s, {small:.2f} s"
    yield Row("`inspect` with 4 GB of storages, over none", big / small, detail, at_most=2)


def wrapped_load(tools: Path) -> Iterator[Row]:
    """With the longest list that the source gives, which is NumPy's."""
    reader = "import torch\n\n\ndef read(path):\n    return torch.load(path)\n"
    saver = (
        "import argparse, numpy, torch\ntorch.save([argparse.Namespace(), numpy.ones(1)], path)\n"
    )
    python = environment("torch", "torch==2.15.0", "numpy") / "python"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "reader.py").write_text(reader)
        (folder / "saver.py").write_text(saver)
        measure([tools / "torchfix", "--fix", "--unsafe-fixes"], folder)
        timer = shutil.copy(Path(__file__).with_name("load_cost.py"), folder)
        wrapped, bare = json.loads(measure([python, timer], folder).output)
    detail = f"{wrapped * 1000:.1f} ms, {bare * 1000:.1f} ms"
    yield Row("A wrapped load of 100 MB, over the bare one", wrapped / bare, detail, at_most=1.05)


def shapes(tools: Path) -> Iterator[Row]:
    yield from (Row(*row, at_most=12) for row in growth(tools / "torchfix"))
    yield Row(*memory(tools / "torchfix"), at_most=1)


def main() -> int:
    parts = {"ruff": beside_ruff, "hook": hook, "workers": workers, "scale": scale}
    parts |= {"inspect": checkpoint, "meta": beside_meta, "shapes": shapes, "load": wrapped_load}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().only
    tools = environment("tools", CHECKOUT, *PEERS)
    print("| Work | Measured | Target | Detail |\n|---|---|---|---|")
    all_hold = True
    for name in chosen:
        for row in parts[name](tools):
            print(row, flush=True)
            all_hold &= row.holds()
    return int(not all_hold)


if __name__ == "__main__":
    sys.exit(main())
