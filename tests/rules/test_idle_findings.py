"""A default finding is short, is said once, and claims no break that is not seen."""

import re

import pytest

from harness import torchfix, write
from torchfix import check_source
from torchfix.output.plain import described
from torchfix_codemods.releases.names import NAMES

MAX_LENGTH = 200
SCRIPTS = "import torch\nfrom torch.jit import trace\ntorch.jit.script(a)\ntrace(b, x)\n"
CLOSE = "import torch\n" + "torch.testing.assert_allclose(a, b)\n" * 3


def said(directory, files, *options):
    result = torchfix(write(directory, files), *options)
    return re.findall(r"(?m)^\S+?:(\d+):\d+: (TOR\d+)", result.out), result


def test_messages_of_the_table_are_short(tmp_path):
    source = "import functorch, torch, torchaudio, torchvision\n" + "\n".join(NAMES)
    found = check_source(source, tmp_path / "a.py", select=["TOR001", "TOR101"])
    assert len(found) > 100
    assert [text for text in map(described, found) if len(text) > MAX_LENGTH] == []


def test_what_has_no_drop_in_replacement_is_counted(tmp_path):
    found, result = said(tmp_path, {"a.py": SCRIPTS, "b.py": SCRIPTS})
    assert (found, result.status) == ([], 0)
    assert re.findall(r"TorchScript.*\((\d+)\)", result.err) == ["4"]


@pytest.mark.parametrize(
    "options", [("--extend-select", "every-deprecated-use"), ("--target", "2.16")]
)
def test_it_is_listed_on_request_and_once_it_breaks(tmp_path, options):
    found, result = said(tmp_path, {"a.py": SCRIPTS}, *options)
    assert [line for line, _ in found] == ["2", "3", "4"]
    assert "drop-in" not in result.err


def test_the_same_advice_is_given_once_in_a_file(tmp_path):
    assert said(tmp_path, {"a.py": CLOSE})[0] == [("2", "TOR101")]
    assert len(said(tmp_path, {}, "--select", "TOR101")[0]) == 3
    imported = "from torch.testing import assert_allclose\nassert_allclose(a, b)\n"
    assert said(tmp_path, {"a.py": imported})[0] == [("1", "TOR103")]


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("torch.nn.functional.mse_loss(a, b, size_average=None, reduce=None)", 0),
        ("torch.nn.functional.mse_loss(a, b, reduce=False)", 1),
        ("torchaudio.backend.common.AudioMetaData", 1),
    ],
)
def test_number_of_findings(tmp_path, source, count):
    assert len(check_source(f"import torch, torchaudio\n{source}\n", tmp_path / "a.py")) == count


def test_missing_requirement_is_one_finding(tmp_path):
    reads = "import torchaudio\ntorchaudio.load(path)\n"
    files = {"requirements.txt": "torchaudio\n", "a.py": reads, "b.py": reads}
    assert said(tmp_path, files, "--select", "TOR540")[0] == [("1", "TOR540")]
    assert "requirements.txt needs `torchcodec`" in said(tmp_path, {}, "a.py")[1].err


FLAG = 'parser.add_argument("--local_rank")'
GUARDED = "from ranks import best\ntry:\n    best(torch.fft.fft(x))\nexcept RuntimeError:\n    pass"
SAVE = 'torchaudio.save("a.wav", x, 8000, format="wav", encoding="PCM_S", bits_per_sample={})'


@pytest.mark.parametrize(
    ("source", "others", "severity"),
    [
        (FLAG, {}, "warns"),
        (FLAG, {"run.sh": "python -m torch.distributed.launch a.py\n"}, "breaks"),
        (GUARDED, {}, "warns"),
        (GUARDED, {"ranks.py": "import torch\ndef best(z):\n    return z.argmax()\n"}, "breaks"),
        (SAVE.format(16), {}, "warns"),
        (SAVE.format(24), {}, "changes-results"),
        ("is_old = torch.__version__[:3] < '2.2'", {}, "changes-results"),
        ("assert torch.__version__[:3] >= '2.2'", {}, "breaks"),
        ("ok = isinstance(s, torch.optim.lr_scheduler._LRScheduler)", {}, "changes-results"),
        ("assert isinstance(s, torch.optim.lr_scheduler._LRScheduler)", {}, "breaks"),
    ],
)
def test_severity_rests_on_evidence(tmp_path, source, others, severity):
    text = f"import torch, torchaudio\n{source}\n"
    write(tmp_path, {"a.py": text, **others})
    found = check_source(text, tmp_path / "a.py", ignore=["TOR540"])
    assert [finding.severity for finding in found] == [severity]
