"""Mappings that name a class of PyTorch's, in YAML and JSON."""

import json

import pytest
import yaml

from findings import records, verdicts
from harness import FIXTURES, contents, torchfix, write
from traces import made_up

PLATEAU = "torch.optim.lr_scheduler.ReduceLROnPlateau"
QUIET = f"scheduler:\n  _target_: {PLATEAU}\n  verbose: false\n"
RECIPE = {"_target_": PLATEAU, "mode": "see#12"}


def fixed(directory, name, text):
    result = torchfix(write(directory, {name: text}), "--fix", "--unsafe-fixes")
    assert result.status == 0, result.out + result.err
    return (directory / name).read_text()


def test_a_suffix_in_upper_case_is_not_pythons(tmp_path):
    write(tmp_path, {"A.YAML": QUIET, "B.YAML": "model:\n  name: two words\n"})
    result = torchfix(tmp_path, "A.YAML", "B.YAML")
    assert (result.status, result.out.count("TOR532"), result.err) == (1, 1, "")


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize(
    ("name", "dump"),
    [
        ("a.json", json.dumps),
        ("a.json", lambda data: json.dumps(data, indent="\t")),
        ("a.json", lambda data: json.dumps(data, separators=(",", ":"))),
        ("a.yaml", lambda data: yaml.dump(data, sort_keys=False)),
        ("a.yaml", lambda data: yaml.dump(data, sort_keys=False).rstrip()),
        (
            "a.yml",
            lambda data: yaml.dump(data, sort_keys=False, default_flow_style=True, width=999),
        ),
    ],
)
def test_a_key_goes_as_if_it_had_never_been_written(tmp_path, name, dump, position):
    entries = list(RECIPE.items())
    entries.insert(position, ("verbose", False))
    assert fixed(tmp_path, name, dump({"é😀": [dict(entries)]})) == dump({"é😀": [RECIPE]})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- verbose: no\n\n  _target_: @\n", "- _target_: @\n"),
        ("verbose: no\n_target_: @\n", "_target_: @\n"),
        ("{_target_: @  # One.\n  , verbose: no\n}\n", "{_target_: @  # One.\n}\n"),
        ("{_target_: @,  # One,\n  verbose: no\n}\n", "{_target_: @,  # One,\n}\n"),
        ("_target_: @\ndoc: |\n  Text.\nverbose: no\n  # Why.\n", None),
        ("_target_: torch.optim.Adam\nbetas: [!!int 0, 0.9]\n", None),
    ],
)
def test_unusual_layouts_are_kept_or_left(tmp_path, before, after):
    write(tmp_path, {"a.yaml": before.replace("@", PLATEAU)})
    assert torchfix(tmp_path, "--fix", "--unsafe-fixes").status == (0 if after else 1)
    assert (tmp_path / "a.yaml").read_text() == (after or before).replace("@", PLATEAU)


def test_every_document_is_read(tmp_path):
    assert verdicts(tmp_path, "TOR532", {"a.yaml": f"{QUIET}---\n{QUIET}"}) == ["unsafe", "unsafe"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_way_of_saving_is_kept(tmp_path, encoding):
    before, after = (
        {
            name: data.decode().replace("\n", "\r\n").encode(encoding)
            for name, data in contents(FIXTURES / side / "TOR532/unsafe_in_config").items()
        }
        for side in ("before", "after")
    )
    torchfix(write(tmp_path, before), "--fix", "--unsafe-fixes")
    assert contents(tmp_path) == after


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("train.py", "print(cfg.scheduler.verbose)\n", None),
        ("run.sh", "python train.py scheduler.verbose=true\n", None),
        ("other.yaml", "progress: ${scheduler.verbose}\n", None),
        ("train.py", "print(cfg.trainer.verbose)\n", "unsafe"),
    ],
)
def test_readers_of_the_key_count_despite_the_cache(tmp_path, name, text, expected):
    assert verdicts(tmp_path, "TOR532", {"a.yaml": QUIET}) == ["unsafe"]
    assert verdicts(tmp_path, "TOR532", {name: text}) == [expected]


def test_noqa(tmp_path):
    torchfix(write(tmp_path, {"a.yaml": QUIET}), "--add-noqa")
    assert (tmp_path / "a.yaml").read_text() == f"{QUIET}# torchfix: noqa: TOR532\n"
    files = {"b.yaml": QUIET.replace("false", "false  # noqa: TOR532")}
    assert records(tmp_path, "TOR532,TOR701", files) == []


def test_only_a_config_that_may_matter_has_to_parse(tmp_path):
    files = {"a.json": '{"_target_": "torch.optim.SGD", [', "b.json": '{"_target_": "torch.qr", ['}
    result = torchfix(write(tmp_path, files))
    assert result.status == 2
    assert "b.json: cannot parse line 2 as JSON" in result.err
    assert "a.json" not in result.err


@pytest.mark.parametrize("paths", [(), ("--hook", "a.json", "large.json")])
def test_large_json_is_data(tmp_path, paths):
    text = json.dumps({"_target_": "torch.qr", "import": 1})
    write(tmp_path, {"a.json": text, "large.json": text + " " * 1_000_000})
    result = torchfix(tmp_path, *paths, "--output-format", "json")
    assert [record["filename"] for record in json.loads(result.out)] == ["a.json"]


@pytest.mark.parametrize("through", ["", "hydra"])
def test_a_traced_keyword_leads_to_its_config(tmp_path, through):
    files = {
        "a.py": "import torch\n\nmake(optimizer, **options)\n",
        "trainer.yaml": "verbose: true\nepochs: 3\n",
        "schedule.yaml": "plateau:\n  patience: 3\n  verbose: true\n",
    }
    facts = {"through": through, "error": "TypeError", "name": f"{PLATEAU}(verbose"}
    made_up(write(tmp_path, files), "failure", ("a.py", "make"), **facts)
    assert "remove it from schedule.yaml:3." in torchfix(tmp_path, "--trace", "run.trace").out
