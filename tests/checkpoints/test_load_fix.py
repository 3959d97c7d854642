"""The code that TOR501 writes: its form, its place and its imports."""

from textwrap import indent

import pytest

from harness import FIXTURES, contents, torchfix, write
from load_fixes import HEAD, NAMESPACE, PARSED, RANGE, allowed, fixed_text, records
from saved_contents import RESUME

TRAIN = {"train.py": f"{HEAD}torch.save({{'x': {PARSED}}}, p)\n"}
FOUND = "import importlib\nfound = importlib.import_module(name)\n"
READ = 'import torch\n\n\ndef read(path):\n    return torch.load(path)["x"]\n'
BLOCK = """import argparse

import torch


def read(path):
    with torch.serialization.safe_globals([(argparse.Namespace, "argparse.Namespace")]):
        return torch.load(path)["x"]
"""
ONCE = """import argparse

import torch

{}torch.serialization.add_safe_globals([argparse.Namespace])


def read(path):
    return torch.load(path)["x"]
"""
GUARD = 'if hasattr(torch.serialization, "add_safe_globals"):\n    '


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("numpy", BLOCK),
        ("torch>=2.6", BLOCK),
        ("torch==2.14.1", BLOCK),
        ("torch==2.5.1", ONCE.format("")),
        ("torch<2.5", ONCE.format(GUARD)),
        ("torch>=2.0", ONCE.format(GUARD)),
        ("torch==1.13.1", ONCE.format(GUARD)),
    ],
)
def test_form_follows_the_oldest_torch(tmp_path, requirement, expected):
    files = TRAIN | {"requirements.txt": requirement, "resume.py": READ}
    assert fixed_text(tmp_path, files) == expected


@pytest.mark.parametrize(
    "user",
    [
        "from concurrent.futures import ThreadPoolExecutor\nThreadPoolExecutor().map(read, paths)",
        "import threading\ndef work(): read(p)\nthreading.Thread(target=work).start()",
        "import asyncio\nasyncio.to_thread(lambda: read(p))",
        "import threading\nclass Loader(threading.Thread):\n    def run(self): read(self.p)",
        "import fastapi\n@app.get('/')\ndef handle(): return read(p)",
    ],
)
def test_threads_get_the_names_once(tmp_path, user):
    files = TRAIN | {"resume.py": READ, "main.py": f"from resume import read\n{user}\n"}
    assert fixed_text(tmp_path, files) == ONCE.format("")


def test_threads_that_a_helper_in_another_file_starts(tmp_path):
    files = {"main.py": "from resume import read\nfrom pool import each\neach(read, paths)\n"}
    files |= TRAIN | {"resume.py": READ, "pool.py": "from multiprocessing.pool import ThreadPool"}
    assert fixed_text(tmp_path, files) == ONCE.format("")


def test_threads_that_do_something_else_change_nothing(tmp_path):
    main = "import threading\nfrom resume import read\nread(p)\nthreading.Thread(target=log)\n"
    assert fixed_text(tmp_path, TRAIN | {"resume.py": READ, "main.py": main}) == BLOCK


@pytest.mark.parametrize(
    "statement",
    [
        "for item in torch.load(p)['x']: pass",
        "later = lambda: torch.load(p)['x']",
        "def rows(): yield torch.load(p)['x']",
        "def inner(): return torch.load(q)['x']\npair = inner(), torch.load(p)['x']",
    ],
)
def test_so_does_a_load_that_no_block_can_hold(tmp_path, statement):
    text = fixed_text(tmp_path, TRAIN | {"resume.py": f"import torch\n{statement}\n"})
    assert (text.count("add_safe_globals"), text.count("with ")) == (1, 0)


@pytest.mark.parametrize("requirement", ["", "torch>=2.0"])
def test_the_one_list_grows(tmp_path, requirement):
    assert allowed(tmp_path, TRAIN | {"requirements.txt": requirement}) == [NAMESPACE]
    files = {"train.py": HEAD + f"torch.save({{'x': [{PARSED}, range(1)]}}, p)"}
    files["resume.py"] = (tmp_path / "resume.py").read_text()
    assert allowed(tmp_path, files) == [NAMESPACE | RANGE]


def test_a_long_list_that_blocks_share_gets_a_name(tmp_path):
    text = fixed_text(tmp_path, {"resume.py": READ + READ[13:].replace("read", "other")})
    assert (text.count("_rebuild_njt,"), text.count("safe_globals(_SAFE_GLOBALS)")) == (1, 2)


def test_no_file_is_added(tmp_path):
    files = TRAIN | {"kit/__init__.py": "", "kit/disk/__init__.py": "", "kit/disk/read.py": READ}
    assert fixed_text(tmp_path, files | {".gitignore": "_*"}, "kit/disk/read.py") == BLOCK
    assert contents(tmp_path).keys() == {*files, ".gitignore", "resume.py"}


def test_a_name_that_is_taken_is_imported_under_another(tmp_path):
    text = fixed_text(tmp_path, {"resume.py": "from util import NestedTensor\n" + READ})
    assert "import NestedTensor as NestedTensor_" in text
    assert "(NestedTensor_, " in text


def test_so_is_one_that_a_class_would_mangle(tmp_path):
    saving = f"{HEAD}from kinds import __Mode\ntorch.save({{'x': __Mode.A}}, p)\n"
    reading = "import torch\nclass Run:\n    def read(self): return torch.load(p)['x']\n"
    files = {"kinds.py": MODE.replace("Mode", "__Mode"), "train.py": saving, "resume.py": reading}
    text = fixed_text(tmp_path, files, "resume.py", "--unsafe-fixes")
    assert "\nfrom kinds import __Mode as _Mode\n" in text
    assert "[_Mode]" in text or "(_Mode, " in text


def test_so_is_one_that_a_star_import_would_pass_on(tmp_path):
    main = "from util import NestedTensor\nfrom resume import *\n"
    assert "NestedTensor_" in fixed_text(tmp_path, {"resume.py": READ, "main.py": main})


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"main.py": "import os\nos.environ['TORCH_COMPILE_DISABLE'] = '1'"}, "is set"),
        ({"main.py": "import os\nos.environ.update(TORCHDYNAMO_DISABLE='1')"}, "is set"),
        ({"main.py": "import os, resume\nos.environ.update(settings)"}, "sets variables"),
        ({"main.py": "import resume, dotenv\ndotenv.load_dotenv()"}, "sets variables"),
        ({"main.py": "import os\nos.environ['TMPDIR'] = scratch"}, "`TMPDIR` is set"),
        ({"tools/__init__.py": "", "tools/profile.py": ""}, "tools/profile.py"),
        ({"profile.py": ""}, "profile.py"),
        ({"k8s/pod.yaml": "securityContext:\n  readOnlyRootFilesystem: true"}, "cache folder"),
        ({"compose.yaml": "services:\n  app:\n    read_only: true"}, "cache folder"),
        ({"serve.sh": "docker run \\\n  --read-only app"}, "cache folder"),
        (
            {
                "requirements.txt": "torch==2.4.1",
                "test_it.py": "import pytest\npytest.raises(\n    pickle.UnpicklingError)",
            },
            "to be refused",
        ),
        ({"main.py": "import resume\ninspect.getmembers(resume, inspect.isclass)"}, "lists what"),
        ({"main.py": "import resume\nnames = [n for n in resume.__dict__]"}, "lists what"),
        ({"main.py": "import resume as r\nnames = vars(\n    r)"}, "lists what"),
        ({"main.py": f"{FOUND}inspect.getmembers(found)"}, "lists what"),
        ({"main.py": f"{FOUND}def names(of): return dir(of)\nnames(found)"}, "lists what"),
        ({"resume.py": f"{READ}import sys\nALL = vars(sys.modules[__name__])"}, "lists what"),
        ({"resume.py": f"{READ}ALL = [*globals().values()]"}, "lists what"),
        ({"run.sh": "export TORCHINDUCTOR_CACHE_DIR=/scratch"}, "cache folder"),
        ({"conf.py": "import sys\nsys.modules.update((m, Mock()) for m in FAKED)"}, "stand-in"),
        ({"conf.py": "import sys\ndef fake(name): sys.modules[name] = Mock()"}, "stand-in"),
        ({"conftest.py": "import sys\nsys.modules['onnx'] = stub"}, "`sys.modules`"),
        ({"test_it.py": "import sys\nwith patch.dict(sys.modules, {}): f()"}, "`sys.modules`"),
        ({"main.py": "import torch\nLoader(worker_init_fn=torch.manual_seed)"}, "be pickled"),
        ({"test_it.py": "from unittest import mock\nmock.patch('os.makedirs')"}, "makedirs"),
        ({"test_it.py": "mock.patch('torch.serialization')"}, "stand-in"),
        ({"__init__.py": "exec(f'from .{name} import *')"}, "lists what"),
        ({"tests/stubs/torch.py": ""}, "stand-in"),
        (
            {
                "resume.py": "def read(path):\n    import torch\n    return torch.load(path)\n",
                "test_it.py": "from unittest import mock\nmock.patch('torch.load')",
            },
            "swaps `torch.load`",
        ),
        ({"tools/triton/__init__.py": ""}, "tools/triton"),
        ({"conftest.py": "import sys\nsys.modules['torch'] = Mock()"}, "stand-in"),
        ({"test_it.py": "from unittest import mock\nmock.patch('resume.torch')"}, "stand-in"),
        (
            {
                "resume.py": READ.replace("(path)[", "(path, weights_only=True)["),
                "test_it.py": "with pytest.raises(pickle.UnpicklingError): read(bad)",
            },
            "relies on",
        ),
    ],
)
def test_what_the_new_code_would_upset_makes_the_fix_unsafe(tmp_path, files, why):
    [record] = records(write(tmp_path, {"resume.py": READ} | files))
    assert (record["fix"]["applicability"], why in record["fix"]["note"]) == ("unsafe", True)


@pytest.mark.parametrize(("name", "expected"), [("configs/a.py", "unsafe"), ("jobs/a.py", "safe")])
def test_a_file_of_settings_gains_no_names(tmp_path, name, expected):
    [record] = records(write(tmp_path, {name: "import torch\nmean = torch.load(p)\n"}))
    assert record["fix"]["applicability"] == expected


def test_dynamo_is_imported_at_the_top(tmp_path):
    assert "\nfrom torch._dynamo" in fixed_text(tmp_path, {"resume.py": READ})


@pytest.mark.parametrize(
    "header", ["if __name__ == '__main__':", "try: import wandb\nexcept ImportError: pass\nelse:"]
)
def test_a_class_that_may_not_exist_is_not_named(tmp_path, header):
    block = "    class Run(enum.Enum): a = 1\n    torch.save({'run': Run.a}, 'a.pt')\n"
    source = f"import enum, torch\ndef read(): return torch.load('a.pt')\n{header}\n{block}"
    [record] = records(write(tmp_path, {"resume.py": source}))
    assert "not always defined" in record["no_fix_reason"]


def test_a_name_that_a_star_import_may_rebind_is_not_trusted(tmp_path):
    files = {"helpers.py": "from datetime import datetime\n"}
    files["train.py"] = "import datetime, torch\ntorch.save({'x': datetime.datetime.now()}, p)"
    files["resume.py"] = "import datetime\nfrom helpers import *\n" + READ
    assert "datetime.datetime," not in fixed_text(tmp_path, files)


def test_a_list_with_other_uses_is_not_changed(tmp_path):
    source = HEAD + "KINDS = [range]\nprint(KINDS)\nwith torch.serialization.safe_globals(KINDS):\n"
    files = {"resume.py": source + "    torch.load(p)\n"}
    text = fixed_text(tmp_path, files, "resume.py", "--wrap-loads", "always")
    assert "KINDS = [range]\n" in text and "*KINDS," in text


@pytest.mark.parametrize(
    "addition", ["if debug:\n    ADD", "if __name__ == '__main__':\n    ADD", "read(p)\nADD"]
)
def test_an_addition_that_may_not_have_run_is_not_grown(tmp_path, addition):
    addition = addition.replace("ADD", "torch.serialization.add_safe_globals([range])")
    files = TRAIN | {"resume.py": f"{READ}{addition}\n", "main.py": "import resume"}
    assert sorted(allowed(tmp_path, files), key=min) == [NAMESPACE, RANGE]


MODE = "import enum\nclass Mode(enum.Enum):\n    A = 1\n"
TRIED = "try:\n    import kinds\nexcept ImportError:\n    pass\n"


def saving(module):
    return f"import torch\nimport {module}\ntorch.save({{'x': {module}.Mode.A}}, p)\n"


@pytest.mark.parametrize(
    ("files", "name", "line", "safety"),
    [
        ({"kinds.py": MODE}, "resume.py", "    from kinds import Mode", "safe"),
        ({"kinds.py": MODE, "tools/kinds.py": ""}, "resume.py", "    from kinds import", "unsafe"),
        ({"kinds.py": MODE, "a.py": "import kinds\n" + READ}, "a.py", "kinds.Mode", "safe"),
        (
            {"kinds.py": MODE, "a.py": f"{READ}os.environ['A'] = '1'\nimport kinds\n"},
            "a.py",
            "    from kinds import Mode",
            "safe",
        ),
        (
            {"kinds.py": MODE, "p/__init__.py": "", "p/a.py": READ, "b.py": "import p.a"},
            "p/a.py",
            "    from kinds import Mode",
            "unsafe",
        ),
        (
            {"p/kinds.py": MODE, "p/__init__.py": "", "p/a.py": READ + "print(1)\n"},
            "p/a.py",
            "    from p.kinds import Mode",
            "unsafe",
        ),
        ({"kinds.py": "import wandb\n" + MODE}, "resume.py", "    from kinds import", "unsafe"),
        ({"kinds.py": MODE + "run()"}, "resume.py", "    from kinds import", "unsafe"),
        ({"kinds.py": MODE + "import os\nos.environ['A']"}, "resume.py", "from kinds", "unsafe"),
        ({"kinds.py": MODE + "import winreg"}, "resume.py", "from kinds", "unsafe"),
        ({"kinds.py": MODE + "if old: raise Stop"}, "resume.py", "from kinds", "unsafe"),
        ({"kinds.py": MODE + "class A(metaclass=Known): 0"}, "resume.py", "from kinds", "unsafe"),
        ({"kinds.py": MODE, "Dockerfile": "COPY resume.py ."}, "resume.py", "from kinds", "unsafe"),
        ({"kinds.py": MODE + READ}, "resume.py", "    from kinds import Mode", "safe"),
        (
            {"kinds.py": MODE + "run()", "net.py": "import kinds", "a.py": "import net\n" + READ},
            "a.py",
            "    from kinds import Mode",
            "safe",
        ),
        (
            {"p/kinds.py": MODE, "p/__init__.py": "kinds = {}", "p/a.py": READ},
            "p/a.py",
            "from p.kinds import Mode",
            "unsafe",
        ),
        ({"kinds.py": "import resume\n" + MODE}, "resume.py", "from kinds import Mode", "unsafe"),
        ({"kinds.py": "from ._C import nms\n" + MODE}, "resume.py", "from kinds import", "unsafe"),
        (
            {"kinds.py": "import wandb\n" + MODE, "a.py": TRIED + READ},
            "a.py",
            "from kinds import Mode",
            "unsafe",
        ),
        (
            {
                "kinds.py": MODE + "run()",
                "a.py": "import torch\ntorch.load(p)['x']\nimport kinds\n",
            },
            "a.py",
            "from kinds import Mode",
            "unsafe",
        ),
        (
            {"kinds.py": f"if new:\n{indent(MODE, ' ')}", "a.py": "import kinds\n" + READ},
            "a.py",
            "kinds.Mode",
            "unsafe",
        ),
        *(
            (
                {"p/kinds.py": MODE, "p/__init__.py": package, "p/a.py": "from . import b\n" + READ}
                | {"p/b.py": "kinds = {}", "p/logs.py": "import wandb", "c.py": READ},
                name,
                "kinds import Mode",
                "unsafe",
            )
            for package, name in (("from . import logs", "c.py"), ("from .b import *", "p/a.py"))
        ),
        ({"kinds.py": f"{HEAD}{MODE}{PARSED}"}, "resume.py", "    from kinds import", "unsafe"),
        ({"kinds.py": MODE, "bin/a.py": READ}, "bin/a.py", "    from kinds import", "unsafe"),
        (
            {"p/kinds.py": MODE, "p/__init__.py": "", "p/a.py": "from . import b\n" + READ},
            "p/a.py",
            "    from .kinds import Mode",
            "safe",
        ),
        (
            {"p/kinds.py": MODE, "p/__init__.py": "", "p/q/__init__.py": "", "p/q/a.py": READ}
            | {"run.py": "import sys\nsys.path.append('p')\nimport q.a\n"},
            "p/q/a.py",
            "    from p.kinds import Mode",
            "unsafe",
        ),
    ],
)
def test_import_of_an_own_class(tmp_path, files, name, line, safety):
    module = next(iter(files)).removesuffix(".py").replace("/", ".")
    write(tmp_path, files | {"train.py": saving(module), "resume.py": READ})
    assert [record["fix"]["applicability"] for record in records(tmp_path, name)] == [safety]
    assert line in fixed_text(tmp_path, {"resume.py": READ}, name, "--unsafe-fixes")


def test_a_class_that_is_defined_after_the_load_runs(tmp_path):
    source = f"{READ}read(p)\n{MODE}torch.save({{'x': Mode.A}}, p)\n"
    [record] = records(write(tmp_path, {"resume.py": source}))
    assert record["fix"]["applicability"] == "unsafe"


def test_files_fixed_one_at_a_time_end_as_in_one_run(tmp_path):
    write(tmp_path, contents(FIXTURES / "before/TOR501/fix_package"))
    for name in ("shop/serve.py", "train.py", "shop/io/checkpoints.py"):
        assert torchfix(tmp_path, "--fix", name).status == 0
    assert contents(tmp_path) == contents(FIXTURES / "after/TOR501/fix_package")


def test_a_suppressed_load_leaves_no_import_behind(tmp_path):
    other = "def other(p):\n    return torch.load(p)  # noqa: TOR501\n"
    files = TRAIN | {"resume.py": RESUME + other + "torch.save(pathlib.Path(), 'a.pt')\n"}
    assert allowed(tmp_path, files) == [NAMESPACE]


@pytest.mark.parametrize(
    ("holder", "expected"),
    [
        ("def f():\n    x = LOAD", "safe"),
        ("def f():\n    x = LOAD\n    g(**locals())", "unsafe"),
        ("def f():\n    if not torch.jit.is_scripting():\n        x = LOAD", "unsafe"),
        ("class A:\n    x = LOAD", "unsafe"),
    ],
)
def test_an_import_at_the_load_must_go_unnoticed(tmp_path, holder, expected):
    runs = "import enum, torch\nclass Run(enum.Enum): a = 1\n"
    runs += "def read(p): torch.load(p, weights_only=False)\n"
    files = {"runs.py": runs, "train.py": "import torch, runs\ntorch.save(runs.Run.a, 'a.pt')\n"}
    files["resume.py"] = f"import torch\n{holder}\n".replace("LOAD", "torch.load('a.pt')")
    [record] = records(write(tmp_path, files))
    assert record["fix"]["applicability"] == expected
