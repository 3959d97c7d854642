"""Where new imports go, and how new statements are laid out."""

import ast
from textwrap import dedent

import pytest

from harness import fixed, use_rules, write
from torchfix.api import (
    ExtendList,
    Fix,
    InsertAfter,
    InsertBefore,
    NoFix,
    Replace,
    Report,
    Rule,
    Unprovable,
    WrapInWith,
    add_import,
)

LOAD = "torch.load(OLD)"
NAMES = ", ".join(f'(shop.settings.Config{n}, "shop.settings.Config{n}")' for n in range(2))


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """The source after `edits(module, load)` at each `torch.load(OLD)`."""

    def run(source, edits, files=None):
        def check(module, context):
            for call in module.calls("torch.load"):
                if module.code(call.args[0]) == "OLD":
                    try:
                        fix = Fix([Replace(call.args[0], "NEW"), *edits(module, call)])
                    except Unprovable as reason:
                        fix = NoFix(str(reason))
                    yield Report(call, "old", fix)

        use_rules(monkeypatch, [Rule(code="TOR900", name="x", doc="", triggers=(), check=check)])
        return fixed(write(tmp_path, files or {}), source).replace("NEW", "OLD")

    return run


def importing(*lines):
    return lambda module, call: [e for line in lines for e in add_import(module, line, call.func)]


def before_and_after(patch):
    """A line that starts with `+` is new, and one with `-` goes. `|` ends a line."""
    lines = patch.replace("LOAD", LOAD).split("|")
    return (
        "".join(f"{line.removeprefix(own)}\n" for line in lines if not line.startswith(other))
        for own, other in ("-+", "+-")
    )


@pytest.mark.parametrize(
    ("patch", "lines"),
    [
        ("+import argparse|+|import torch||LOAD", ["import argparse"]),
        ('"""A."""||+import argparse|import os||import torch||LOAD', ["import argparse"]),
        ("from __future__ import annotations||+import os|+|import torch||LOAD", ["import os"]),
        ("import os|+import sys|from m import b|import torch||LOAD", ["import sys"]),
        ("import sys|import os|+import re||import torch||LOAD", ["import re"]),
        ("import cv2|import math|+import os|import torch||LOAD", ["import os"]),
        ("+import os|+|+|def f():|    import torch||    LOAD", ["import os"]),
        ("# Licence|+import os|+|try:|    import torch|finally:|    LOAD", ["import os"]),
        (
            "+import argparse|+|+import numpy as np|import torch|+import torch._dynamo"
            "|+from numpy.core.multiarray import scalar|from torch import nn|+"
            "|+from shop.config import Config|+|+from .a import b as c|||def f():|    LOAD",
            [
                "from .a import b as c",
                "import torch._dynamo",
                "from shop.config import Config",
                "from numpy.core.multiarray import scalar",
                "import argparse",
                "import numpy as np",
                "import argparse",
            ],
        ),
        (
            "import torch|-from m import B, c|+from m import AA, B, Bb, c, d"
            "|+from m import e as f||LOAD",
            ["from m import d", "from m import AA", "from m import Bb", "from m import e as f"],
        ),
        (
            "import torch|from m import (|+    a,|    b,  # one|+    c,|)||LOAD",
            ["from m import c", "from m import a"],
        ),
        (
            f"import torch|-from m import {'b' * 72}|+from m import (|+    {'b' * 72},"
            "|+    c,|+)||LOAD",
            ["from m import c"],
        ),
        (
            "import torch|from m import b|+from m import c|from m import d||LOAD",
            ["from m import c"],
        ),
        ("from m import b|+import numpy|import torch||LOAD", ["import numpy"]),
        ("import torch|+import numpy|import cv2|import PIL||LOAD", ["import numpy"]),
        ("import torch|import shop|+import shop.config|import cv2||LOAD", ["import shop.config"]),
        ("import numpy as np|import torch||LOAD", ["import numpy as np", "import torch"]),
        (
            "try:|+    import numpy|    import torch|except ImportError:|    torch = None|LOAD",
            ["import numpy"],
        ),
        (
            "try:|    import torch|+    import torch._dynamo|except E:|    torch = None|LOAD",
            ["import torch._dynamo"],
        ),
        (
            "import sys||sys.path.append(a)|+import numpy  # noqa: E402"
            "|import torch  # noqa: E402|LOAD",
            ["import numpy"],
        ),
        (
            "import sys||import torch||sys.path.append(a)|+import lib|import other||LOAD",
            ["import lib"],
        ),
        (
            "import sys|import torch|def f():|    sys.path.append(a)|+    import lib|+|    LOAD",
            ["import lib"],
        ),
        (
            "def f():|    global torch|    import torch|def g():|+    import numpy|+|    LOAD",
            ["import numpy"],
        ),
        ("import zlib_ng|# isort: split|import torch|+import yaml||LOAD", ["import yaml"]),
        ("import torch|def f(np):|    LOAD", ["import numpy as np"]),
    ],
)
def test_import_goes_where_the_file_would_have_it(edited, patch, lines):
    before, after = before_and_after(patch)
    assert edited(before, importing(*lines), {"shop/__init__.py": ""}) == after


@pytest.mark.parametrize(
    ("settings", "patch"),
    [
        ("", "import torch|+from m import c"),
        (
            "[tool.ruff.lint.isort]\nforce-sort-within-sections = true",
            "+from m import c|import torch",
        ),
        ("[tool.isort]\nknown_first_party = 'm'", "import torch|+|+from m import c"),
        ("[tool.isort]\nforce_single_line = true", "import torch|from m import b|+from m import c"),
        (
            "[tool.isort]\nline_length = 20",
            "import torch|-from m import aa, bb|+from m import (aa,|+               bb,"
            "|+               c)",
        ),
    ],
)
def test_import_follows_the_settings(edited, settings, patch):
    before, after = before_and_after(f"{patch}||LOAD")
    assert edited(before, importing("from m import c"), {"pyproject.toml": settings}) == after


def test_long_header_is_spread_at_its_depth(edited):
    def edits(module, call):
        statement = module.tree.statement(call)
        yield WrapInWith(statement, f"torch.serialization.safe_globals([{NAMES}])")
        yield InsertBefore(statement, "# Why.")

    assert edited(f"import torch\nif a:\n\tb = {LOAD}\n", edits).expandtabs(4) == dedent(f"""\
        import torch
        if a:
            # Why.
            with torch.serialization.safe_globals(
                [
                    (shop.settings.Config0, "shop.settings.Config0"),
                    (shop.settings.Config1, "shop.settings.Config1"),
                ]
            ):
                b = {LOAD}
        """)


BLOCK = f'if hasattr(a, "b"):  # Why.\n    import shop\n    import os\n\n    a.b([{NAMES}])'
SPREAD = """\
if hasattr(a, "b"):  # Why.
    import os

    import shop

    a.b(
        [
            (shop.settings.Config0, "shop.settings.Config0"),
            (shop.settings.Config1, "shop.settings.Config1"),
        ]
    )
"""


@pytest.mark.parametrize("is_above", [True, False])
@pytest.mark.parametrize("rest", [f"\n\n# F.\ndef f():\n    {LOAD}\n", f"\n{LOAD}\n"])
def test_block_at_the_top_is_set_off(edited, is_above, rest):
    def edits(module, call):
        first, second = module.tree.root.body
        return [InsertBefore(second, BLOCK) if is_above else InsertAfter(first, BLOCK)]

    assert edited(f"import torch\n{rest}", edits) == f"import torch\n\n{SPREAD}{rest}"


def test_block_and_long_comment_in_a_function(edited):
    comment = "# " + "word " * 16

    def edits(module, call):
        return [InsertBefore(module.tree.statement(call), f"{comment}more words\n{BLOCK}")]

    new = f"{comment.strip()}\n# more words\n{SPREAD}{LOAD}\n"
    new = "".join(f"    {line}" if line.strip() else line for line in new.splitlines(True))
    head = "import torch\n\n\ndef f():\n"
    assert edited(f"{head}    {LOAD}\n", edits) == head + new


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[]", "[b, c]"),
        ("[a]", "[a, b, c]"),
        ("[a, c]", "[a, c, b]"),
        ("[  # one\n]", "[  # one\n    b, c\n]"),
        ("[\n    a,  # one\n]", "[\n    a,  # one\n    b,\n    c,\n]"),
        ("[z,\n     a]", "[z,\n     a,\n     b,\n     c]"),
        (f"[{'a' * 80}]", f"[\n    {'a' * 80},\n    b,\n    c,\n]"),
    ],
)
def test_list_grows(edited, before, after):
    def edits(module, call):
        return [ExtendList(module.tree.all(ast.List)[0], ("b", "c"))]

    source = f"import torch\n\nx = {{}}\n{LOAD}\n"
    assert edited(source.format(before), edits) == source.format(after)


@pytest.mark.parametrize(
    ("settings", "patch"),
    [
        (
            "",
            "from gym import a|-from torch import qr|+import torch||-qr(a)|+torch.linalg.qr(a)",
        ),
        ("", "import shop||-from torch.tensor import Tensor|+from torch import Tensor|import yaml"),
        ("", "-from torch.tensor import Tensor|+from torch import Tensor|import my_extension"),
        (
            "[tool.isort]",
            "import numpy||import shop|-from torch.tensor import Tensor|+from torch import Tensor",
        ),
        (
            "[tool.isort]",
            "+import torch|from m import a|-from torch import qr||-qr(a)|+torch.linalg.qr(a)",
        ),
        (
            "",
            "+from typing import Optional|+|import torch"
            "|-from torch.nn.modules.conv import Optional",
        ),
        (
            "",
            "from m import *"
            "|-from torch.nn.modules.conv import Optional|+from typing import Optional",
        ),
    ],
)
def test_what_is_imported_before_torch_stays_so_unless_a_tool_sorts_it(tmp_path, settings, patch):
    before, after = before_and_after(f"{patch}||print(Tensor, Optional)")
    files = {"pyproject.toml": settings, "shop.py": ""}
    assert fixed(write(tmp_path, files), before) == after


@pytest.mark.parametrize("header", ["", "if a:\n    "])
def test_a_long_import_in_new_code_is_wrapped(edited, header):
    def edits(module, call):
        return [InsertBefore(module.tree.statement(call), f"{header}from m import {'b' * 72}, c")]

    result = edited(f"import torch\n\nprint()\n{LOAD}\n", edits)
    assert f"import ( {'b' * 72}, c, )" in " ".join(result.split())
