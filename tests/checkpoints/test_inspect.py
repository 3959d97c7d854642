"""`inspect` without torch. `tests/proof/test_inspect.py` holds its verdicts against real loads."""

import io
import json
import pickle
import random
import shutil
import tarfile
import tracemalloc
import zipfile

import pytest

from harness import FIXTURES, LOAD, torchfix, write
from torchfix_codemods import checkpoints
from torchfix_codemods.checkpoints import formats, pickles

SAVED = FIXTURES / "checkpoints"
PLAIN = (SAVED / "plain-2.15.0.pt").read_bytes()
LEGACY = (SAVED / "legacyformat-2.14.1.pt").read_bytes()
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
SAFETENSORS = (2).to_bytes(8, "little") + b"{}"
LOADS, NEEDS, REFUSED = "loads", "needs-allowlist", "refused"


def archive(data, **others):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in {"data.pkl": data, **others}.items():
            zipped.writestr(f"model/{name}", content)
    return buffer.getvalue()


def tar(name):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tarred:
        tarred.addfile(tarfile.TarInfo(name))
    return buffer.getvalue()


def inspect(directory, *paths):
    result = torchfix(directory, "inspect", "--output-format", "json", *paths)
    return result.status, json.loads(result.out)


def record_of(directory, data):
    return inspect(write(directory, {"a.pt": data}), "a.pt")[1][0]


def statuses(record):
    return [verdict["status"] for verdict in record["verdicts"].values()]


@pytest.mark.parametrize(
    ("name", "nested", "expected", "imports", "allowed"),
    [
        ("plain-2.14.1.pt", [], [LOADS] * 3, [], []),
        ("legacyformat-2.14.1.pt", [], [LOADS, LOADS, REFUSED], [], []),
        ("strided-2.15.0.pt", ["strided"], [LOADS, NEEDS, NEEDS], [], ["_rebuild_nested_tensor"]),
        (
            "jagged-2.14.1.pt",
            ["jagged"],
            [NEEDS] * 3,
            ["torch._dynamo"],
            ["NestedTensor", "_rebuild_njt"],
        ),
        (
            "jagged-2.16.0.pt",
            ["jagged"],
            [REFUSED, NEEDS, NEEDS],
            [],
            ["NestedTensor", "_rebuild_njt"],
        ),
        ("dcp-2.14.1", [], [LOADS] * 3, [], []),
        ("dcp-2.15.0/.metadata", [], [REFUSED, LOADS, LOADS], [], []),
    ],
)
def test_real_checkpoints(name, nested, expected, imports, allowed):
    status, (record,) = inspect(SAVED, name)
    assert (record["nested_tensors"], statuses(record), record["imports"]) == (
        nested,
        expected,
        imports,
    )
    assert [entry.rpartition(".")[2] for entry in record["allowlist"]] == allowed
    assert (record["runs_code"], record["unreviewed"]) == ([], [])
    assert status == (0 if expected[1] == LOADS else 1)


def test_table_and_details():
    lines = torchfix(SAVED, "inspect", "strided-2.14.1.pt", "strided-2.15.0.pt").out.splitlines()
    cells = [cell.strip() for cell in lines[3].strip("│").split("│")]
    assert cells == [
        "strided-2.14.1.pt",
        "zip",
        "strided nested tensors",
        "loads",
        *["needs allowlist"] * 2,
    ]
    assert lines.count("      from torch._utils import _rebuild_nested_tensor") == 1


def text(value):
    return b"\x8c" + bytes([len(value)]) + value.encode()


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"\x80\x02cos\nsystem\n.", "os.system"),
        (b"\x80\x02c__builtin__\neval\n.", "builtins.eval"),
        (b"(S'x'\nisubprocess\nPopen\n.", "subprocess.Popen"),
        # Through the memo, with harmless names written last and popped.
        (
            b"\x80\x04"
            + text("os")
            + b"\x940"
            + text("system")
            + b"\x940h\x00h\x01"
            + text("torch")
            + text("Size")
            + b"00\x93.",
            "os.system",
        ),
        (
            b"\x80\x04" + text("torch") + text("serialization.os.system") + b"\x93.",
            "torch.serialization.os.system",
        ),
        (b"\x80\x04ctorch\nSize\n)R" + text("x") + b"\x93.", "<computed>.name"),
    ],
)
def test_what_runs_code_is_flagged_and_gets_no_recipe(tmp_path, data, name):
    record = record_of(tmp_path, archive(data))
    assert (record["runs_code"], record["recipe"], statuses(record)) == (
        [name],
        None,
        [REFUSED] * 3,
    )


def test_nothing_is_run(tmp_path):
    class Creates:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    assert record_of(tmp_path, archive(pickle.dumps(Creates(), 2)))["runs_code"]
    assert not (tmp_path / "created").exists()


def test_unknown_names_are_unreviewed_and_get_distinct_imports(tmp_path):
    record = record_of(tmp_path, archive(b"\x80\x02ca\nNet\ncb\nNet\n\x86."))
    assert record["unreviewed"] == record["allowlist"] == ["a.Net", "b.Net"]
    assert "from a import Net\nfrom b import Net as Net_\n" in record["recipe"]
    assert "If you trust the unreviewed names" in torchfix(tmp_path, "inspect", ".").out


def test_buffer_is_no_code_and_a_class_from_a_script_gets_a_note(tmp_path):
    record = record_of(tmp_path, archive(b"\x80\x02c_io\nBytesIO\nc__main__\nNet\n\x86."))
    assert (record["runs_code"], statuses(record)) == ([], [NEEDS] * 3)
    assert "must first define or import" in record["notes"][0]


def test_a_name_that_is_code_never_reaches_a_recipe(tmp_path):
    record = record_of(tmp_path, archive(b"\x80\x02ca\nb;print(1)\x1b[2J\n."))
    assert (record["recipe"], statuses(record)) == (None, [REFUSED] * 3)
    assert "\x1b" not in torchfix(tmp_path, "inspect", ".").out


@pytest.mark.parametrize(
    ("data", "kind", "expected"),
    [
        (
            archive(b"\x80\x02c__torch__\nNet\n.", **{"constants.pkl": b"\x80\x02)."}),
            "torchscript",
            [LOADS, LOADS, REFUSED],
        ),
        (SAFETENSORS, "safetensors", [LOADS] * 3),
        (pickle.dumps({"a": 1}), "pickle", [REFUSED] * 3),
        (tar("sys_info"), "tar", [REFUSED] * 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats(tmp_path, data, kind, expected):
    record = record_of(tmp_path, data)
    assert (record["format"], statuses(record), record["unreviewed"]) == (kind, expected, [])


BAD_FILES = {
    "empty": b"",
    "Git LFS pointer": LFS,
    "truncated or damaged zip": PLAIN[:-30],
    "pickle is truncated": LEGACY[:200],
    "tensor data ends early": LEGACY[:-1],
    "truncated safetensors": SAFETENSORS.replace(b"\x02", b"\x40"),
    "a truncated safetensors file": (29).to_bytes(8, "little")
    + b'{"a":{"data_offsets":[0, 8]}}1234',
    "gzip": b"\x1f\x8b\x08",
    "not a PyTorch checkpoint": b"<html>Not found</html>",
    "unpack it": tar("weights.pt"),
    "two entries of one name": archive(b"\x80\x02N.", **{"DATA.pkl": b"\x80\x02cos\nsystem\n."}),
    "memo entry 7": archive(b"\x80\x02h\x07."),
    "truncated: expected 4294967295 bytes": archive(b"\x80\x02X\xff\xff\xff\xff"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_is_named_for_what_it_is(tmp_path, cause):
    result = torchfix(
        write(tmp_path, {"bad.pt": BAD_FILES[cause], "good.pt": PLAIN}), "inspect", "."
    )
    assert result.err.startswith("error: bad.pt: ")
    assert cause in result.err
    assert "good.pt" in result.out
    assert result.status == 2


@pytest.mark.parametrize(
    ("removed", "cause"), [(".metadata", "unfinished"), ("__0_0.distcp", "missing or short")]
)
def test_incomplete_distributed_checkpoint(tmp_path, removed, cause):
    (shutil.copytree(SAVED / "dcp-2.15.0", tmp_path / "dcp") / removed).unlink()
    assert cause in inspect(tmp_path, ".")[1][0]["error"]


@pytest.mark.parametrize("data", [PLAIN, LEGACY], ids=["zip", "legacy"])
def test_limits(tmp_path, monkeypatch, data):
    with monkeypatch.context() as patched:
        patched.setattr(pickles, "MAX_OPCODES", 20)
        assert "limit of 20 opcodes" in record_of(tmp_path, data)["error"]
    for module in (formats, pickles):
        monkeypatch.setattr(module, "MAX_PICKLE_BYTES", 100)
    assert "larger than the limit" in record_of(tmp_path, data)["error"]


def test_tensor_data_is_not_read(tmp_path):
    write(
        tmp_path,
        {
            "a.pt": archive(b"\x80\x02N.", storage=bytes(20_000_000)),
            "b.pt": LEGACY + bytes(20_000_000),
        },
    )
    tracemalloc.start()
    try:
        assert [checkpoints.inspect(tmp_path / n).format for n in ("a.pt", "b.pt")] == [
            "zip",
            "legacy",
        ]
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_folder_is_searched_by_name_and_by_content(tmp_path):
    files = {
        "a.pth": PLAIN,
        "runs/best": PLAIN,
        "old.bin": LEGACY,
        "tokens.bin": b"\x01\x02",
        "notes.txt": "hi",
    }
    write(tmp_path, files | {".gitignore": "*", ".git/HEAD": "", ".venv/site.pth": "import x"})
    assert [record["path"] for record in inspect(tmp_path, ".")[1]] == [
        "a.pth",
        "old.bin",
        "runs/best",
    ]
    assert inspect(write(tmp_path, {"docs/a.md": ""}), "docs", "missing.pt")[0] == 2


@pytest.mark.parametrize(
    ("name", "wrapped"), [("plain-2.15.0.pt", False), ("jagged-2.14.1.pt", True), (".", True)]
)
@pytest.mark.parametrize("choice", ["always", "auto"])
def test_checkpoints_decide_the_wrap(tmp_path, name, wrapped, choice):
    options = ["--checkpoints", SAVED / name, "--wrap-loads", choice]
    result = torchfix(write(tmp_path, {"a.py": LOAD}), "--diff", *options)
    assert ("safe_globals" in result.out) == wrapped
    assert "--checkpoints" not in result.err


def test_unreadable_checkpoint_does_not_narrow_a_migration(tmp_path):
    result = torchfix(write(tmp_path, {"a.py": LOAD, "a.pt": LFS}), "--checkpoints", "a.pt")
    assert (result.status, result.out) == (2, "")
    assert "Git LFS" in result.err


@pytest.mark.parametrize("seed", range(3))
def test_damaged_files_are_refused_or_read_but_never_crash(tmp_path, seed):
    rng = random.Random(seed)
    jagged = zipfile.ZipFile(SAVED / "jagged-2.14.1.pt")
    with jagged:
        inner = jagged.read(jagged.namelist()[0])
    outcomes = set()
    for _ in range(300):
        original, pack = rng.choice([(PLAIN, bytes), (LEGACY, bytes), (inner, archive)])
        damaged = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        try:
            outcomes.add(
                checkpoints.inspect(write(tmp_path, {"a": pack(bytes(damaged))}) / "a").format
            )
        except checkpoints.Unreadable:
            outcomes.add("unreadable")
    assert outcomes >= {"zip", "legacy", "unreadable"}
