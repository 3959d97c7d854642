"""Fixes from the table of changes give the values and dtypes that the old code gave."""

import re

import pytest

from harness import FIXTURES
from proof.run import ANCIENT, NEW, NEXT, OLD
from proof.torches import before_and_after

# Runs each named function of a fixture, and records its result or error, and whether it warned.
PROGRAM = """
import re, warnings
import torch
import {module} as fixture
torch.set_warn_always(True)

def plain(value):
    if isinstance(value, torch.Tensor):
        return [str(value.dtype), list(value.shape), [round(v, 4) for v in value.flatten().tolist()]]
    return [plain(v) for v in value] if isinstance(value, (tuple, list)) else repr(value)

result = {{}}
for name in {names}:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = getattr(fixture, name)()
            value = plain(value() if callable(value) else value)
        except Exception as error:
            value = "raises " + type(error).__name__
    result[name] = value, any(re.search("deprecat|upcoming release|renamed|integrated functorch", str(w.message)) for w in caught)
"""


def outcomes(torches, tmp_path, case, *options, before=(ANCIENT, NEW), after=(NEW, NEXT)):
    """For each release, the values by name and the names that warned; before and after."""
    text = (FIXTURES / "before" / case).read_text("utf-8")
    names = re.findall(r"(?m)^(?:def|class) ((?:fix|unsafe)_\w+)", text)
    family, file = case.split("/")
    folders = before_and_after(
        tmp_path, f"before/{case}", "--unsafe-fixes", "--select", family, *options
    )
    code = PROGRAM.format(module=file.removesuffix(".py"), names=names)
    return [
        {
            release: (
                {name: value for name, (value, _) in run.value.items()},
                {name for name, (_, warned) in run.value.items() if warned},
            )
            for release, run in torches.on_each(code, folder, releases).items()
        }
        for folder, releases in zip(folders, (before, after), strict=True)
    ]


def failing(values):
    return {name for name, value in values.items() if str(value).startswith("raises")}


@pytest.mark.proves("TOR001")
def test_removed_linear_algebra(torches, tmp_path):
    before, after = outcomes(
        torches, tmp_path, "TOR001/linear_algebra.py", after=(ANCIENT, NEW, NEXT)
    )
    old, _ = before[ANCIENT]
    assert failing(before[NEW][0]) == set(old)
    # No release at hand still has these two, so NumPy gives their values.
    assert failing(old) == {"fix_symeig", "fix_matrix_rank"}
    numpy = "import numpy; x = numpy.array([[4, 1, .5], [1, 3, .2], [.5, .2, 2]]); result = list(numpy.linalg.eigvalsh(x).round(4))"
    eigenvalues = torches.run(NEW, numpy, tmp_path).value
    for values, warned in after.values():
        assert [pair[0][2] for pair in values.pop("fix_symeig")] == [eigenvalues] * 2
        assert [rank[2] for rank in values.pop("fix_matrix_rank")] == [
            [2],
            [sum(e > 2.5 for e in eigenvalues)],
        ]
        assert values == {name: old[name] for name in old.keys() - failing(old)}
        assert not warned


@pytest.mark.proves("TOR101")
@pytest.mark.proves("TOR110")
@pytest.mark.proves("TOR111")
@pytest.mark.parametrize(
    "case", ["TOR101/calls.py", "TOR101/mixed_precision.py", "TOR110/calls.py", "TOR111/steps.py"]
)
def test_deprecated_calls(torches, tmp_path, case):
    before, after = outcomes(torches, tmp_path, case, before=(NEW,), after=(ANCIENT, NEW, NEXT))
    old, warned = before[NEW]
    assert not failing(old)
    assert warned == old.keys() - {"fix_ger"}
    assert list(after.values()) == [(old, set())] * 3


def test_fixed_range_still_compiles_as_torchscript(torches, tmp_path):
    source = "import torch\n@torch.jit.script\ndef ramp(x):\n    return torch.range(0, len(x))\n"
    folders = before_and_after(tmp_path, {"ramps.py": source}, "--unsafe-fixes")
    code = "import ramps, torch\nresult = repr(ramps.ramp(torch.ones(2)))"
    assert [torches.run(NEW, code, folder).value for folder in folders] == [
        "tensor([0., 1., 2.])"
    ] * 2


@pytest.mark.proves("TOR530")
def test_renamed_settings(torches, tmp_path):
    before, after = outcomes(torches, tmp_path, "TOR530/settings.py", before=(OLD, NEW))
    old, _ = before[OLD]
    assert not failing(old)
    assert failing(before[NEW][0]) == {"fix_attribute"}
    assert "fix_through_an_alias" in before[NEW][1]
    assert list(after.values()) == [(old, set())] * 2


@pytest.mark.proves("TOR532")
def test_dropped_and_moved_arguments(torches, tmp_path):
    before, after = outcomes(torches, tmp_path, "TOR532/parameters.py", before=(ANCIENT, OLD, NEW))
    # 2.4.1 has the removed parameters, and 2.14.1 the old positions.
    old = before[ANCIENT][0] | {name: before[OLD][0][name] for name in ("fix_graph", "fix_writer")}
    assert not failing(old)
    now, warned = before[NEW]
    assert {name for name in old if now[name] != old[name]} | warned == old.keys()
    assert list(after.values()) == [(old, set())] * 2


def test_arguments_of_loading(torches, tmp_path):
    before, after = outcomes(torches, tmp_path, "TOR532/loading.py", before=(NEW,), after=(NEW,))
    assert failing(before[NEW][0]) == {"fix_first_rank"}
    assert not failing(after[NEW][0])
    assert before[NEW][0]["unsafe_pinned"] == after[NEW][0]["unsafe_pinned"]


def test_arguments_dropped_for_2_16(torches, tmp_path):
    before, after = outcomes(
        torches, tmp_path, "TOR532/profiler_2_16.py", "--target", "2.16", before=(NEXT,)
    )
    old, warned = before[NEXT]
    assert warned == old.keys()
    assert list(after.values()) == [(old, set())] * 2


@pytest.mark.proves("TOR004")
@pytest.mark.proves("TOR103")
@pytest.mark.proves("TOR104")
@pytest.mark.proves("TOR105")
@pytest.mark.parametrize(
    ("case", "release", "value"),
    [
        ("TOR004/fix_some_names.py", ANCIENT, "[factor.tolist() for factor in factors]"),
        ("TOR103/fix_whole_statement.py", NEW, "per_sample(torch.ones(2, 2)).tolist()"),
        ("TOR103/fix_with_its_uses.py", NEW, "scaler._device"),
        ("TOR103/fix_moved_module.py", NEW, "str(reader.path)"),
        ("TOR104/fix_collate.py", NEW, "repr(result)"),
        ("TOR105/fix_collate.py", NEW, "repr(result)"),
    ],
)
def test_imports_follow_their_uses(torches, tmp_path, case, release, value):
    family, file = case.split("/")
    before, after = before_and_after(tmp_path, f"before/{case}", "--select", family)
    code = f"exec(open({file!r}).read())\nimport torch\nresult = {value}"
    new = torches.run(NEW, code, after)
    assert new.value == torches.run(release, code, before).value
    assert not [warning for warning in new.warnings if "deprecat" in warning]


@pytest.mark.proves("TOR535")
def test_profiler_backend_is_chosen_again(torches, tmp_path):
    before, after = before_and_after(
        tmp_path, "before/TOR535/unsafe_backend.py", "--unsafe-fixes", "--select", "TOR535"
    )
    code = """
from unsafe_backend import config, torch
try:  # This backend alone refuses to run without CPU activity.
    torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], experimental_config=config)
    result = False
except ValueError as error:
    result = "requires CPU activity" in str(error)
"""
    assert [run.value for run in torches.on_each(code, before, (OLD, NEW)).values()] == [
        True,
        False,
    ]
    assert [run.value for run in torches.on_each(code, after, (NEW, NEXT)).values()] == [True, True]
