"""TOR503 takes no TypeError from code that expects it."""

import pytest

from findings import records, verdicts

PROBE = """import torch
def part(x):
    try:
        return torch.imag(x)
    except RuntimeError:
        return 0.0
"""
CATCHES = "try: go()\nexcept TypeError: pass\n"


@pytest.mark.parametrize(
    "user",
    [
        CATCHES,
        "try: go()\nexcept Exception: pass",
        "try: go()\nexcept: pass",
        "try: go()\nexcept (TypeError, RuntimeError): pass",
        "with suppress(TypeError): go()",
        "self.assertRaises(TypeError, go)",
        "def run():\n    try: go()\n    finally: return",
        "class Quiet:\n    def __exit__(self, *_): return True",
        "pool.submit(go).exception()",
        "asyncio.gather(go(), return_exceptions=True)",
        "@unittest.expectedFailure\ndef test(): go()",
        '""">>> go()\nTypeError: not a tensor"""',
    ],
)
@pytest.mark.parametrize("place", ["beside", "importer", "behind a re-export", "imported"])
def test_an_unknown_operand_and_something_that_catches(tmp_path, user, place):
    files = {
        "beside": {"a.py": PROBE + user},
        "importer": {"a.py": PROBE, "b.py": f"import a\n{user}"},
        "behind a re-export": {
            "a.py": PROBE,
            "b.py": "from a import *",
            "c.py": f"import b\n{user}",
        },
        "imported": {"a.py": f"import b\n{PROBE}", "b.py": user},
    }[place]
    assert verdicts(tmp_path, "TOR503", files) == ["unsafe"]


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": PROBE + "class Bad(Exception): pass\nraise TypeError('no')\ntorch.gather(x)"},
        {"a.py": PROBE, "another_program.py": CATCHES},
    ],
)
def test_an_unknown_operand_where_nothing_catches(tmp_path, files):
    assert verdicts(tmp_path, "TOR503", files) == ["safe"]


@pytest.mark.parametrize(
    ("before", "guarded", "expected"),
    [
        ("z = torch.fft.rfft(x)", "peak = z.argmax()", "safe"),
        ("z = torch.fft.rfft(x)[1:] * k", "print(torch.topk(z, 2, dim=-1))", "safe"),
        ("r = torch.ones(2)", "return r.imag", "safe"),
        ("z = torch.fft.rfft(x)", "return z.topk(k)", "unsafe"),
        ("z = torch.fft.rfft(x)", "return z[k:].sort()", "unsafe"),
        ("z = torch.fft.rfft(x)", "return model(z)", "unsafe"),
        ("z = torch.fft.rfft(x)", "k.peak = z.argmax()", "unsafe"),
        ("z = torch.fft.rfft(x) if k else None", "return torch.sort(z)", "unsafe"),
        ("r = torch.ones(2).max(0)", "return torch.imag(r)", "unsafe"),
        ("pass", "return torch.fft.rfft(x).argmax()", "unsafe"),
        ("pass", "return torch.imag(x)", "unsafe"),
    ],
)
def test_a_block_that_raises_no_type_error_today(tmp_path, before, guarded, expected):
    source = f"import torch\ndef go(x: torch.Tensor, k):\n    {before}\n    try: {guarded}\n"
    source += "    except RuntimeError: return 0\n    except Exception: return 1\n"
    assert verdicts(tmp_path, "TOR503", {"a.py": source}) == [expected]


def test_a_global_that_another_file_replaces(tmp_path):
    source = PROBE.replace("def part(x)", "x = torch.ones(1)\ndef part()")
    files = {"a.py": source, "b.py": f"import a\na.x = [1]\n{CATCHES}"}
    assert verdicts(tmp_path, "TOR503", files) == ["unsafe"]


@pytest.mark.parametrize(
    ("later", "is_fixed"),
    [
        ("self.assertIsInstance(caught.exception, RuntimeError)", False),
        ("error = caught.exception\nassert type(error) is RuntimeError", False),
        ('self.assertIn("complex", str(caught.exception))', True),
        ("raise RuntimeError(caught.exception)", True),
    ],
)
def test_a_later_test_of_the_class(tmp_path, later, is_fixed):
    source = "import torch\nwith self.assertRaises(RuntimeError) as caught:\n"
    source += f"    torch.ones(3, dtype=torch.cfloat).sort()\n{later}\n"
    (record,) = records(tmp_path, "TOR503", {"a.py": source})
    assert bool(record["fix"]) == is_fixed


@pytest.mark.parametrize(("indent", "expected"), [("", "safe"), ("    ", None)])
def test_another_handler_counts_only_if_it_can_be_around(tmp_path, indent, expected):
    own = f"{indent}try: torch.imag(x)\n{indent}except RuntimeError: pass\n"
    other = "except TypeError: pass\n"
    source = f"try:\n    go()\n{own}{other}" if indent else f"try: go()\n{other}{own}"
    assert verdicts(tmp_path, "TOR503", {"a.py": f"import torch\n{source}"}) == [expected]
