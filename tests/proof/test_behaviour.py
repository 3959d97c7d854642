"""Breaks that no name shows: each case fails on the target as written, and works once fixed."""

import re
import shutil
import subprocess

import pytest

from harness import FIXTURES, write
from proof.run import ANCIENT, NEW, NEXT
from proof.torches import before_and_after, fixed_definitions, shell


def both(tmp_path, fixture):
    code = fixture.partition("/")[0]
    return before_and_after(tmp_path, f"before/{fixture}", "--unsafe-fixes", f"--select={code}")


def cases(fixture):
    return pytest.mark.parametrize("name", fixed_definitions(f"before/{fixture}"))


def unsafe_definitions(fixture):
    return re.findall(r"(?m)^def (unsafe_\w+)", (FIXTURES / "before" / fixture).read_text("utf-8"))


def test_evaluated_conditions_are_what_torch_gives(torches):
    program = "import conditions as c; result = [all(c.TRUE), any(c.FALSE)]"
    assert torches.run(NEW, program, FIXTURES / "programs/version_tests").value == [True, False]


@pytest.mark.proves("TOR550")
def test_version_tests_give_what_they_gave_before_two_digits(torches, tmp_path):
    """torchvision's versions have had two digits all along, so its old one is made up."""
    before, after = both(tmp_path, "TOR550/comparisons.py")
    names = unsafe_definitions("TOR550/comparisons.py")
    program = f"import comparisons; result = [getattr(comparisons, name)() for name in {names}]"
    pretend = """
import torch, torchvision
torch.__version__, torchvision.__version__ = type(torch.__version__)("2.9.1"), "0.9.1"
"""
    meant = torches.run(NEW, pretend + program, before).value
    assert torches.run(NEW, program, before).value == [not outcome for outcome in meant]
    assert torches.run(NEW, program, after).value == meant
    assert torches.run(NEW, pretend + program, after).value == meant


@cases("TOR550/comparisons.py")
def test_version_test_no_longer_stops_the_program(torches, tmp_path, name):
    before, after = both(tmp_path, "TOR550/comparisons.py")
    program = f"import comparisons; comparisons.{name}()"
    assert torches.run(NEW, program, before).error in ("AssertionError", "ImportError")
    assert torches.run(NEW, program, after).error is None


@pytest.mark.proves("TOR552")
def test_each_worker_gets_its_rank(tmp_path):
    script = """import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", type=int, default=0)
print(f"<{parser.parse_args().local_rank}>")
"""
    before, after = before_and_after(tmp_path, {"a.py": script})
    command = "python -m torch.distributed.launch --standalone --nproc_per_node 2 a.py 2>&1 || true"
    assert "unrecognized arguments: --local-rank" in shell(NEW, command, before)
    fixed = shell(NEW, command, after)
    assert "<0>" in fixed and "<1>" in fixed


@pytest.mark.proves("TOR553")
@pytest.mark.parametrize(
    "name", ["fix_assertion", "fix_refusal", *unsafe_definitions("TOR553/class_tests.py")]
)
def test_scheduler_passes_the_class_test(torches, tmp_path, name):
    before, after = both(tmp_path, "TOR553/class_tests.py")
    program = f"""
import torch
from class_tests import {name} as test
result = test(torch.optim.lr_scheduler.StepLR(torch.optim.SGD([torch.ones(1)], lr=1), 1))
"""
    original = torches.run(NEW, program, before)
    assert original.error in ("AssertionError", "TypeError") or original.value is False
    assert torches.run(NEW, program, after).value is True


@pytest.mark.proves("TOR554")
def test_iterator_gives_its_first_batch(torches, tmp_path):
    before, after = both(tmp_path, "TOR554/iterators.py")
    program = """
from iterators import *
loader = DataLoader([1, 2])
result = [int(x) for x in (fix_variable(), fix_in_one_go(loader), fix_attribute(loader).sample())]
"""
    assert torches.run(NEW, program, before).error == "AttributeError"
    assert torches.run(NEW, program, after).value == [1, 1, 1]


@pytest.mark.proves("TOR555")
def test_gradients_are_zeros_again(torches, tmp_path):
    before, after = both(tmp_path, "TOR555/gradients.py")
    adds, skips = (
        f"from gradients import {name} as f; result = f()"
        for name in ("fix_addition", "fix_skipped_update")
    )
    assert torches.run(NEW, adds, before).error == "TypeError"
    assert torches.run(NEW, adds, after).value == [0.5, 0.5]
    assert torches.run(NEW, skips, before).value == [None, None]
    assert torches.run(NEW, skips, after).value == [1, 1]


@pytest.mark.proves("TOR556")
@cases("TOR556/values.py")
def test_value_is_accepted(torches, tmp_path, name):
    before, after = both(tmp_path, "TOR556/values.py")
    program = f"from values import {name} as f; result = bool(f())"
    assert torches.run(NEW, program, before).error in ("TypeError", "ValueError")
    assert torches.run(NEW, program, after).value is True


@pytest.mark.parametrize(
    ("fixture", "use", "error"),
    [
        ("TOR551/refusals", "report_assertion()", "AssertionError"),
        ("TOR556/values", "report_eps()", "ValueError"),
        ("TOR556/values", "report_start_factor()", "ValueError"),
        ("TOR556/values", "report_plateau()", "ValueError"),
        ("TOR556/values", "report_bias_by_position()", "ValueError"),
        ("TOR556/values", "report_policy()", "ValueError"),
        ("TOR556/values", "report_backend()", "InvalidBackend"),
        ("TOR560/classes", "report_wrapper(torch.optim.SGD([x])).state_dict()", "AttributeError"),
        (
            "TOR560/classes",
            "o = report_wrapper_that_saves(torch.optim.SGD([x])); o.zero_grad(); o.step()",
            "AttributeError",
        ),
        ("TOR560/classes", "report_block(2, 1)(x)", "TypeError"),
        ("TOR560/classes", "report_stack()(x)", "TypeError"),
    ],
)
def test_what_is_only_reported_fails(torches, fixture, use, error):
    code, name = fixture.split("/")
    program = f"from {name} import *\nx = torch.ones(3, 1, 2)\n{use}"
    assert torches.run(NEW, program, FIXTURES / "before" / code).error == error


@pytest.mark.proves("TOR557")
@cases("TOR557/spectra.py")
def test_signal_comes_back(torches, tmp_path, name):
    before, after = both(tmp_path, "TOR557/spectra.py")
    program = f"""
import torch
from spectra import {name} as f
wave = torch.linspace(0, 9, 64).sin()
result = torch.allclose(f(wave), wave, atol=1e-5)
"""
    assert "complex" in torches.run(NEW, program, before).details
    assert torches.run(NEW, program, after).value is True


@pytest.mark.proves("TOR558")
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("fix_method", [1, 0, 0]),
        ("fix_arithmetic", [0, 2, 3]),
        ("fix_numpy", [1, 3]),
        ("fix_buffer()", [0, 2, 3]),
    ],
)
def test_mask_selects_the_same(torches, tmp_path, function, expected):
    before, after = both(tmp_path, "TOR558/masks.py")
    program = f"from masks import *\nresult = {function}(torch.tensor([1.0, 2, 3])).tolist()"
    assert torches.run(NEW, program, before).error == "RuntimeError"
    assert torches.run(NEW, program, after).value == expected


def test_fixed_mask_compiles_as_torchscript(torches, tmp_path):
    source = (
        "import torch\n@torch.jit.script\ndef f(x): return x.masked_fill(x.to(torch.uint8), 5)\n"
    )
    _, after = before_and_after(tmp_path, {"a.py": source})
    program = "import a, torch\nresult = a.f(torch.arange(2)).tolist()"
    assert torches.run(NEW, program, after).value == [0, 5]


@pytest.mark.proves("TOR559")
@pytest.mark.parametrize("release", [NEW, NEXT])
def test_old_exporter_is_used(torches, tmp_path, release):
    """The old exporter needs the `onnx` package only to add functions that this model lacks."""
    files = {"a.py": 'import torch\n\ntorch.onnx.export(torch.nn.ReLU(), (torch.ones(2),), "m")\n'}
    before, after = before_and_after(tmp_path, files, "--from=2.4")
    program = """
from torch.onnx._internal.torchscript_exporter import onnx_proto_utils
onnx_proto_utils._add_onnxscript_fn = lambda model, *_: model
import a
result = b"Relu" in open("m", "rb").read()
"""
    assert "onnxscript" in torches.run(release, program, before).details
    assert torches.run(release, program, after).value is True


def test_repository_is_loaded_without_a_question(torches, tmp_path):
    before, after = both(tmp_path, "TOR559/calls.py")
    program = """
import io, sys, zipfile, torch
from calls import unsafe_repository

def download(url, destination, **_):
    with zipfile.ZipFile(destination, "w") as archive:
        archive.writestr("models/", "")
        archive.writestr("models/hubconf.py", "def small(): return 7")

torch.hub.set_dir("hub")
torch.hub.download_url_to_file = download
torch.hub._parse_repo_info = lambda name: (*name.split("/"), "main")
torch.hub._validate_not_a_forked_repo = lambda *_: None
sys.stdin = io.StringIO()
result = unsafe_repository()
"""
    assert torches.run(NEW, program, before).error == "EOFError"
    assert torches.run(NEW, program, after).value == 7


def test_tensor_is_resized_as_on_1_13(torches, tmp_path):
    before, after = both(tmp_path, "TOR559/fix_from_an_old_release")
    program = """
import a, numpy
result = a.after(numpy.arange(64, dtype="float32").reshape(8, 8))[0, 0, 0].item()
"""
    assert torches.run(NEW, program, before).value == pytest.approx(9.947, abs=0.001)
    assert torches.run(NEW, program, after).value == pytest.approx(7.5)  # As torchvision 0.14.1.


@pytest.mark.proves("TOR560")
def test_loader_uses_the_subset_s_own_items(torches, tmp_path):
    before, after = both(tmp_path, "TOR560/classes.py")
    program = """
from classes import *
result = [int(x) for x in torch.utils.data.DataLoader(unsafe_subset([1, 2, 3], [0, 2]))]
"""
    assert torches.run(ANCIENT, program, before).value == [1, 3]
    assert torches.run(NEW, program, before).error == "NotImplementedError"
    assert torches.run(NEW, program, after).value == [2, 6]


@pytest.mark.proves("TOR561")
@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_headers_take_the_standard(torches, tmp_path):
    program = """
from unsafe_setup import extension
result = [*extension.extra_compile_args, *(f"-I{path}" for path in extension.include_dirs)]
"""
    errors = []
    for folder in both(tmp_path, "TOR561/unsafe_setup.py"):
        write(folder, {"ops.cpp": "#include <ATen/ATen.h>\n"})
        flags = torches.run(NEW, program, folder).value
        command = ["c++", "-E", "-o", "ops.ii", *flags, "ops.cpp"]
        errors.append(subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr)
    assert "C++20" in errors[0]
    assert errors[1] == ""


@pytest.mark.proves("TOR563")
@cases("TOR563/annotations.py")
def test_a_module_is_scripted_without_its_annotation(torches, tmp_path, name):
    before, after = both(tmp_path, "TOR563/annotations.py")
    program = f"""
import annotations, torch
x, net = torch.arange(3.0), annotations.{name}()
result = torch.equal(torch.jit.script(net)(x), net(x))"""
    for release in (ANCIENT, NEW):
        assert "must be declared in __init__" in torches.run(release, program, before).details
        assert torches.run(release, program, after).value is True
    unreported = program.replace(name, "leave_not_compiled")
    assert torches.run(NEW, unreported, before).value is True


@pytest.mark.proves("TOR564")
@pytest.mark.parametrize("name", ["unsafe_repeated", "unsafe_comprehension", "unsafe_written_out"])
def test_a_tuple_of_slices_gives_the_same_without_a_warning(torches, tmp_path, name):
    before, after = both(tmp_path, "TOR564/indices.py")
    program = f"from indices import *; result = {name}(torch.arange(6).view(2, 3)).tolist()"
    old, original = (torches.run(release, program, before) for release in (ANCIENT, NEW))
    fixed = torches.run(NEW, program, after)
    assert old.value == original.value == fixed.value
    assert [bool(run.warnings) for run in (old, original, fixed)] == [False, True, False]


@pytest.mark.parametrize("name", ["report_later_branch", "report_after_a_return"])
def test_adamw_takes_the_branch_of_adam(torches, name):
    program = f"import torch; from class_tests import *; result = {name}(AdamW([torch.ones(1)]))"
    runs = (torches.run(r, program, FIXTURES / "before/TOR565") for r in (ANCIENT, NEW))
    assert [run.value for run in runs] == ["adamw", "adam"]


@pytest.mark.proves("TOR110")
def test_stft_gives_its_old_pairs(torches, tmp_path):
    before, after = both(tmp_path, "TOR110/spectra.py")
    program = """
import spectra, torch
signal = torch.arange(1024.0)
result = torch.equal(spectra.unsafe_stft(signal), torch.stft(signal, 512, 128, return_complex=False))
"""
    assert "return_complex" in torches.run(NEW, program, before).details
    assert torches.run(NEW, program, after).value is True
