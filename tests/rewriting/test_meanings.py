"""A fix leaves every other name meaning what it meant, in its own file and in others."""

import json

import pytest

from harness import contents, fixed, torchfix, write

CHECKPOINT = "from torch.utils.checkpoint import checkpoint\n"
AUTOCAST = "from torch.cuda.amp import autocast\n"
USER = f"{AUTOCAST}\n\ndef f():\n    with autocast(enabled=False):\n        pass\n"
OWN = "def checkpoint(f, x):\n    pass\n"


def notebook(*cells):
    made = [{"cell_type": "code", "metadata": {}, "source": cell} for cell in cells]
    return json.dumps({"cells": made, "metadata": {}, "nbformat": 4})


def verdict(directory, source, code):
    """What becomes of the one finding with that code."""
    write(directory, {"a.py": source})
    found = json.loads(torchfix(directory, "a.py", "--select", code, "--output-format=json").out)
    return [(each["fix"] or {}).get("applicability", "no fix") for each in found]


@pytest.mark.parametrize(
    ("star", "files", "expected"),
    [
        ("util", {"util.py": OWN}, []),
        (
            "util",
            {"util.py": "from b import *\n", "b.py": f"from util import *\n{OWN}"},
            [],
        ),
        ("util", {"util/__init__.py": "from .a import b as checkpoint", "util/a.py": "b = 1"}, []),
        ("util", {"util.py": "if fast:\n    checkpoint = run\n"}, ["unsafe"]),
        ("util", {"util/__init__.py": "", "util/checkpoint.py": ""}, ["unsafe"]),
        ("util", {"util.py": "from elsewhere import *\n"}, ["unsafe"]),
        ("util", {"util.py": "globals().update(table)\n"}, ["unsafe"]),
        ("util", {"util.py": "def ("}, ["unsafe"]),
        ("elsewhere", {}, ["unsafe"]),
        ("util", {"util.py": CHECKPOINT}, ["safe"]),
        ("util", {"util.py": f"__all__ = ['f']\n{OWN}"}, ["safe"]),
        ("util", {"util.py": "def f():\n    checkpoint = 1\n"}, ["safe"]),
        ("util", {"util.py": "if __name__ == '__main__':\n    checkpoint = 1\n"}, ["safe"]),
        ("typing", {}, ["safe"]),
        ("torch.utils.checkpoint", {}, ["safe"]),
    ],
)
def test_a_later_star_import_is_followed(tmp_path, star, files, expected):
    write(tmp_path, files)
    line, call = f"from {star} import *\n", "checkpoint(f, x)\n"
    assert verdict(tmp_path, CHECKPOINT + line + call, "TOR003") == expected
    assert verdict(tmp_path, line + CHECKPOINT + call, "TOR003") == ["safe"]


@pytest.mark.parametrize(
    ("util", "expected"),
    [("from elsewhere import *", ["safe"]), ("import torch", ["safe"]), ("import t as torch", [])],
)
def test_a_package_keeps_its_name_unless_it_is_seen_to_lose_it(tmp_path, util, expected):
    source = "import torch\nfrom util import *\ntorch.meshgrid(a, b)\n"
    assert verdict(write(tmp_path, {"util.py": util}), source, "TOR110") == expected


def test_a_star_import_further_down_counts_only_in_the_same_loop(tmp_path):
    write(tmp_path, {"util.py": OWN})
    loop = f"{CHECKPOINT}for _ in a:\n    checkpoint(f, x)\n"
    assert verdict(tmp_path, f"{loop}    from util import *\n", "TOR003") == ["unsafe"]
    assert verdict(tmp_path, f"{loop}from util import *\n", "TOR003") == ["safe"]


def test_a_builtin_that_a_star_import_rebinds_is_not_written(tmp_path):
    source = "import torch\nfrom util import *\ntorch.optim.SGD(set(net.parameters()))\n"
    write(tmp_path, {"util.py": "def list():\n    pass\n"})
    assert verdict(tmp_path, source, "TOR504") == ["no fix"]


@pytest.mark.parametrize(
    ("util", "source", "written"),
    [
        (
            "import torchvision.transforms.functional as F",
            "import torch.nn.functional as F\nfrom torch.nn.functional import upsample\n"
            "from util import *\nupsample(x, 2)\n",
            "\ntorch.nn.functional.interpolate(x, 2)",
        ),
        (
            "class SDPBackend: ...",
            "import torch\nfrom util import *\ntorch.backends.cuda.sdp_kernel()\n",
            "torch.nn.attention.SDPBackend.MATH",
        ),
    ],
)
def test_new_code_avoids_a_name_that_a_star_import_binds(tmp_path, util, source, written):
    assert written in fixed(write(tmp_path, {"util.py": util}), source)


@pytest.mark.parametrize(
    "lines",
    [
        "from OLD import grad, vmap|from torch.autograd import grad",
        "from torch.nn import *|from OLD import grad",
        "from torch.func import grad|from torch.autograd import *|from OLD import grad",
        "from OLD import vmap as grad|from OLD import grad",
        "import torch|import settings|from OLD import grad",
        "import torch|from OLD import grad|import settings|from torch import nn",
    ],
)
def test_a_moved_import_passes_none_that_it_may_depend_on(tmp_path, lines):
    source = lines.replace("|", "\n") + "\n\ngrad(vmap(f))\n"
    result = fixed(write(tmp_path, {"settings.py": ""}), source.replace("OLD", "functorch"))
    assert result.split() == source.replace("OLD", "torch.func").split()


@pytest.mark.parametrize(
    ("more", "stays"),
    [
        ("eval(config['cast'])", True),
        ("timeit(statement, globals=globals())", True),
        ("Timer(statement, setup='from __main__ import autocast, x')", True),
        ("cProfile.run(f'with autocast(): {statement}')", True),
        ("getattr(sys.modules[__name__], name)", True),
        ("def g(cast: 'autocast | None'): ...", True),
        ("eval(text, {})", False),
        ("globals()['a'] = 1", False),
        ("parser.add_argument('--autocast', help='use autocast for speed')", False),
    ],
)
def test_an_import_stays_while_its_own_file_may_use_it(tmp_path, more, stays):
    result = fixed(tmp_path, f"import sys\n{USER}{more}\n")
    assert (AUTOCAST in result, "torch.amp.autocast(" in result) == (stays, True)


def test_an_import_that_is_deleted_stays(tmp_path):
    result = fixed(tmp_path, f"{AUTOCAST}autocast()\ndel autocast\n")
    assert (AUTOCAST in result, "torch.amp.autocast(" in result) == (True, True)


def test_an_import_in_a_class_is_an_attribute(tmp_path):
    assert AUTOCAST in fixed(tmp_path, f"class A:\n    {AUTOCAST}    a = autocast()\n")


@pytest.mark.parametrize(
    ("name", "text", "stays"),
    [
        ("b.py", "exec(open('util.py').read())\nautocast()", True),
        ("b.py", "importlib.import_module('lib.util').autocast()", True),
        ("b.py", "importlib.import_module(f'lib.{name}').autocast()", True),
        ("b.py", "runpy.run_path('lib/util.py')['autocast']", True),
        ("b.py", "from lib import util\ngetattr(util, 'autocast')", True),
        ("b.py", "from lib import util\ngetattr(util, name)", True),
        ("b.py", "from lib import util\nrun(util, lambda m: m.autocast())", True),
        ("b.py", "from lib.util import *\neval(name)", True),
        ("b.py", "from lib.util import *\nif new:\n    autocast = other\nautocast()", True),
        ("b.ipynb", notebook("%run lib/util.py", "%time autocast()"), True),
        ("b.ipynb", notebook("from lib.util import autocast"), True),
        ("b.py", "importlib.import_module('other').autocast()", False),
        ("b.py", "import torch\nimportlib.import_module('util')\ntorch.autocast('cpu')", False),
        ("b.py", "from lib import util\ngetattr(other, name)\nutil.f(args.autocast)", False),
        ("b.ipynb", notebook("%run lib/util.py", "from torch import autocast\nautocast()"), False),
    ],
)
def test_an_import_stays_while_another_file_may_use_it(tmp_path, name, text, stays):
    torchfix(write(tmp_path, {"lib/util.py": USER, name: text}), "--fix", "lib/util.py")
    result = (tmp_path / "lib/util.py").read_text()
    assert (AUTOCAST in result, "torch.amp.autocast(" in result) == (stays, True)


@pytest.mark.parametrize(
    ("cell", "other", "stays"),
    [
        ("%%timeit cast = autocast()\npass", "", True),
        ("%%timeit\nautocast()", "", True),
        ("  autocast()", "", True),
        ("%%memit\nautocast()", "", True),
        ("pass", "%run a.ipynb\nautocast()", True),
        ("%%bash\nls", "%run a.ipynb", False),
    ],
)
def test_an_import_stays_while_a_magic_may_use_it(tmp_path, cell, other, stays):
    files = {"a.ipynb": notebook(USER, cell), "b.ipynb": notebook(other)}
    torchfix(write(tmp_path, files), "--fix", "a.ipynb")
    first, second = (c["source"] for c in json.loads((tmp_path / "a.ipynb").read_text())["cells"])
    assert (AUTOCAST in first, "torch.amp.autocast(" in first, second) == (stays, True, cell)


@pytest.mark.parametrize("stays", [True, False])
def test_a_standard_import_stays_for_a_star_importer(tmp_path, stays):
    write(tmp_path, {"b.py": "from a import *\n" + "re.sub(a, b, c)\n" * stays})
    write(tmp_path, {"requirements.txt": "torch==2.4.1\n"})
    test = 'float(re.match(r"\\d+\\.\\d+", torch.__version__).group()) >= 2.2'
    result = fixed(tmp_path, f"import re\nimport torch\nassert {test}\n")
    assert ("import re" in result, "re.match" in result) == (stays, False)


@pytest.mark.parametrize(
    "files",
    [
        {"pkg/__init__.py": USER, "pkg/torch.py": ""},
        {"pkg/__init__.py": f"import torch\n{USER}", "pkg/torch/__init__.py": ""},
        {"util.py": USER, "b.py": "import mine as torch\nfrom util import *\n"},
        {"util.py": USER, "b.py": "from util import *\n", "c.py": "torch = 1\nfrom b import *\n"},
    ],
)
def test_no_import_takes_a_name_that_the_project_has_its_own_use_for(tmp_path, files):
    before = contents(write(tmp_path, files))
    assert "TOR101" in torchfix(tmp_path, "--fix").out
    assert contents(tmp_path) == before
