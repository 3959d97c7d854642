"""A fix is not safe where a working program may rely on what it changes.

Each case is a program with a safe fix, and what takes that safety away.
"""

import json

import pytest

from findings import records, verdicts
from harness import fixed, torchfix, write


def with_torch(files):
    return {
        name: f"import torch\n{text}\n" if name.endswith(".py") else text
        for name, text in files.items()
    }


def pinned(version):
    return {"requirements.txt": f"torch=={version}\n"}


def beside(files, text):
    return files, {**files, "b.py": text}


def extended(files, text):
    return files, {**files, "a.py": f"{files['a.py']}\n{text}"}


def edited(files, old, new):
    return files, {name: text.replace(old, new) for name, text in files.items()}


def in_library(files):
    project = '[project]\nname = "mine"\n'
    return {"lib/pyproject.toml": project, "lib/mine/__init__.py": files["a.py"]}


def catching(call, error):
    return f"try:\n    {call}\nexcept {error}:\n    pass"


CHECKPOINT = {
    "a.py": "from torch.utils.checkpoint import checkpoint\ndef run(f, x): return checkpoint(f, x)"
}
NEXT = {"a.py": "def first(): return iter(torch.utils.data.DataLoader([1])).next()"}
TOO_OLD = {
    "a.py": "def need(strict):\n    if float(torch.__version__[:3]) < 2.2:\n"
    "        raise RuntimeError",
    **pinned("2.14.1"),
}
SCHEDULER = {
    "a.py": "def step(s): assert isinstance(s, torch.optim.lr_scheduler._LRScheduler)",
}
SAMPLER = {
    "a.py": "class Base(torch.utils.data.Sampler):\n"
    "    def __init__(self, data): super().__init__(data)"
}
SUBSET = {
    "a.py": "class Base(torch.utils.data.Subset):\n    def __getitem__(self, index): pass",
    **pinned("2.0.1"),
}
SCALER = {"a.py": "scaler = torch.cuda.amp.GradScaler()"}
BETAS = {"a.py": "BETAS = (0, 0.9)\ntorch.optim.Adam([], betas=BETAS)"}
OPTIONS = {"a.py": "KEYS = {'benchmark_epilogue_fusion': False}\ntorch.compile(abs, options=KEYS)"}
POLICY = {
    "a.py": "from torch.distributed.fsdp import MixedPrecisionPolicy\n"
    "HALF = MixedPrecisionPolicy(param_dtype=torch.bfloat16)",
    **pinned("2.14.1"),
}
PARSER = {
    "a.py": "import argparse\nparser = argparse.ArgumentParser()\n"
    "parser.add_argument('--local_rank', type=int)"
}
ISTFT = {"a.py": "def f(z, real, imag): return torch.istft(torch.stack([z.real, z.imag], -1), 16)"}
SPECTRUM = {
    "a.py": "def make(z): return torch.view_as_real(z)\ndef f(z): return torch.istft(make(z), 16)"
}
GRID = {
    "a.py": "from torchvision.utils import make_grid\nmake_grid(x, range=(-1, 1))",
    **pinned("1.12.1"),
}
UNUSED = {"a.py": "import torchvision\nfrom torchvision.io import read_video"}
AUTOCAST = {"a.py": "def on(): return torch.is_autocast_cpu_enabled()"}
QR = {"a.py": "def split(x): return torch.qr(x)"}
OVERRIDE = "class Mine:\n    def __torch_function__(cls, func, *_): return {}"
MIXED = "from a import Base as Mixin\nclass Both(Mixin, Other): pass"

CASES = {
    "module of a scaler tested": (
        "TOR101",
        beside(SCALER, "def is_old(o): return type(o).__module__.startswith('torch.cuda')"),
    ),
    "flag overridden": ("TOR552", beside(PARSER, "Parser(conflict_handler='resolve')")),
    "flag shortened in a line": ("TOR552", extended(PARSER, "parser.parse_args('--lo 1'.split())")),
    "override by a method": (
        "TOR001",
        beside(QR, OVERRIDE.format("getattr(cls, func.__name__)") + "\n    def qr(self): pass"),
    ),
    "classes shared with another test": (
        "TOR553",
        (
            SCHEDULER,
            {
                "a.py": "from torch.optim.lr_scheduler import _LRScheduler\nOLD = (_LRScheduler,)\n"
                "def step(s): assert isinstance(s, OLD)"
            },
        ),
    ),
    "a sample has a fallback": (
        "TOR581",
        extended(
            {"a.py": "import random\ndef two(): random.sample(d.keys(), 2)"},
            catching("two()", "TypeError"),
        ),
    ),
    "a version test that passes today by mistake": (
        "TOR550",
        edited({**TOO_OLD, **pinned("2.4.1")}, "< 2.2", "< 2.11"),
    ),
    **{
        f"refusal by {way}": ("TOR550", edited(TOO_OLD, "raise RuntimeError", way))
        for way in ("raise unittest.SkipTest('old')", "sys.exit(legacy())", "raise SystemExit(0)")
    },
    "flag shortened with its value": ("TOR552", extended(PARSER, "parser.parse_args(['--lo=1'])")),
    "flags read from a file": (
        "TOR552",
        edited(PARSER, "Parser()", "Parser(fromfile_prefix_chars='@')"),
    ),
    "refusal handed to a pool": ("TOR550", extended(TOO_OLD, "pool.submit(need, 1).exception()")),
    "refusal of a property": (
        "TOR550",
        edited(
            {**TOO_OLD, "a.py": TOO_OLD["a.py"].replace("Runtime", "Attribute")},
            "def",
            "@property\ndef",
        ),
    ),
    "own method named like a view": (
        "TOR581",
        beside(
            {"a.py": "import random\nrandom.sample(store.items(), 2)"},
            "class Store:\n    def items(self): return Rows()",
        ),
    ),
    "method patched in": ("TOR554", beside(NEXT, "_BaseDataLoaderIter.next = lambda self: None")),
    **{
        f"source of a value replaced by {way}": ("TOR557", beside(SPECTRUM, f"import a\n{way}"))
        for way in ("a.make = other", "setattr(a, 'make', other)", "mock.patch('a.make', other)")
    },
    "source of a value replaced by a star import": (
        "TOR557",
        tuple(
            {**each, "c.py": "def make(z): pass"} for each in extended(SPECTRUM, "from c import *")
        ),
    ),
    "mixed in under another name": (
        "TOR532",
        tuple(
            {**each, "c.py": "from a import Base as Other"}
            for each in beside(SAMPLER, "import c\nBoth = mix(c.Other, Sized)")
        ),
    ),
    "flag shortened in the file": ("TOR552", extended(PARSER, "parser.parse_args(['--loc', '1'])")),
    "constant patched in its own script": (
        "TOR550",
        extended(
            {"a.py": "V = torch.__version__[:3]\ndef new(): assert V >= '2.2'", **pinned("2.4.1")},
            "from unittest import mock\nwith mock.patch('__main__.V', '1.9'): new()",
        ),
    ),
    "a wrapper forwards the new method": (
        "TOR560",
        beside(
            SUBSET, "class Wrapper:\n    def __getattr__(s, n): 0\n    def __getitem__(s, i): 0"
        ),
    ),
    "a test expects the refusal": (
        "TOR553",
        beside(SCHEDULER, "import a, pytest\nwith pytest.raises(AssertionError): a.step(1)"),
    ),
    "a parser's flags are read": ("TOR552", beside(PARSER, "first = action.option_strings[0]")),
    "an error's text is read": (
        "TOR001",
        extended({"a.py": "torch.cholesky(a)"}, "str(error).startswith('cholesky')"),
    ),
    "patch in a loop": ("TOR003", beside(CHECKPOINT, "for m in modules: m.checkpoint = plain")),
    "patch in a tuple": ("TOR003", beside(CHECKPOINT, "old, m.checkpoint = m.checkpoint, plain")),
    "patch of a computed member": ("TOR003", beside(CHECKPOINT, "import a\nsetattr(a, key, f)")),
    "patch through vars": ("TOR003", beside(CHECKPOINT, "import a\nvars(a)['checkpoint'] = f")),
    **{
        f"patch by {way}": ("TOR003", beside(CHECKPOINT, f"import a\n{way}"))
        for way in (
            "a.run.__globals__['checkpoint'] = f",
            "a.run.__globals__.update(others)",
            "vars(a).update(checkpoint=f)",
            "a.__dict__.update({'checkpoint': f})",
            "wrap(torch.utils.checkpoint, 'checkpoint', use_reentrant=False)",
            "swap('torch.utils.checkpoint',  # Why.\n  'checkpoint', f)",
            "names = vars(a)\nnames['checkpoint'] = f",
            "mock.patch.dict(a.__dict__, checkpoint=f)",
            "mock.patch.dict('a.__dict__', {'checkpoint': f})",
            "monkeypatch.setitem(vars(a), 'checkpoint', f)",
            "m.checkpoint, old = f, None",
            "(m.  # Why.\n  checkpoint) = f",
        )
    },
    "override by name": ("TOR001", beside(QR, OVERRIDE.format("func.__name__ == 'qr'"))),
    "patch by an app that imports the library": (
        "TOR003",
        beside(in_library(CHECKPOINT), "import mine\ntorch.utils.checkpoint.checkpoint = f"),
    ),
    "scripted by an app that imports the library": (
        "TOR101",
        beside(in_library(AUTOCAST), "import mine\nmine.net.to_torchscript()"),
    ),
    "scripted by a computed name": (
        "TOR101",
        beside(AUTOCAST, "from torch import jit\ngetattr(jit, 'script')(f)"),
    ),
    "class named for a pickle": ("TOR101", extended(SCALER, "OK = 'torch.cuda.amp.grad_scaler'")),
    "another flag shortened": ("TOR552", extended(PARSER, "parser.parse_args(['--local-', 'x'])")),
    "own class named like a loader": (
        "TOR554",
        edited({"a.py": "class Own: pass\nloader = make()\niter(loader).next()"}, "make", "Own"),
    ),
    "version mocked": (
        "TOR550",
        beside(
            {"a.py": "def new(): assert torch.__version__[:3] >= '2.2'", **pinned("2.4.1")},
            "mock.patch('torch.__version__', '2.0a0')",
        ),
    ),
    "class of the result printed": ("TOR001", edited(QR, "torch.qr(x)", "print(torch.qr(x))")),
    "error caught by a caller": ("TOR554", extended(NEXT, catching("first()", "AttributeError"))),
    "error caught in another file": (
        "TOR554",
        beside(
            NEXT, "from a import first as one\ndef two(): one()\n" + catching("two()", "Exception")
        ),
    ),
    "error of a method caught in another file": (
        "TOR001",
        beside(
            {"a.py": "class Solver:\n    def split(self, x): return torch.qr(x)"},
            "import a\n" + catching("solver.split(x)", "RuntimeError"),
        ),
    ),
    "failed import caught in another file": (
        "TOR004",
        beside(
            {"a.py": "from torch._six import inf\nprint(inf)", "c.py": "import a"},
            catching("import c", "ImportError"),
        ),
    ),
    "refusal caught in another file": (
        "TOR550",
        beside(TOO_OLD, "import a\n" + catching("a.need(True)", "RuntimeError")),
    ),
    "refusal with a way out": (
        "TOR550",
        edited(TOO_OLD, "raise", "if not strict: return\n        raise"),
    ),
    "assertion caught": ("TOR553", extended(SCHEDULER, catching("step(s)", "AssertionError"))),
    "class passed around": ("TOR532", extended(SAMPLER, "type('Both', (Base, Other), {})")),
    "class of a scaler called": ("TOR101", extended(SCALER, "type(scaler)(2.0)")),
    "betas read elsewhere": ("TOR556", beside(BETAS, "from a import BETAS\nprint(BETAS)")),
    "key read elsewhere": ("TOR530", extended(OPTIONS, "print(KEYS[name])")),
    "policy read": ("TOR510", extended(POLICY, "print(HALF.reduce_dtype or torch.float32)")),
    "policy compared in another file": ("TOR510", beside(POLICY, "import a\nprint(a.HALF == b)")),
    "policy copied in another file": (
        "TOR510",
        beside(
            POLICY,
            "import dataclasses\nfrom a import HALF\n"
            "dataclasses.replace(HALF, param_dtype=torch.float32)",
        ),
    ),
    "flag added in another file": (
        "TOR552",
        beside(PARSER, "from a import parser\nparser.add_argument('--local-rank')"),
    ),
    "computed flag": ("TOR552", extended(PARSER, "parser.add_argument(f'--{name}')")),
    "shortened flag": ("TOR552", (PARSER, {**PARSER, "run.sh": "python a.py --local 0\n"})),
    "flag shortened behind a variable": (
        "TOR552",
        (PARSER, {**PARSER, "run.sh": "$PY a.py \\\n  --lo 3\n"}),
    ),
    "shortened flag in another file": ("TOR552", beside(PARSER, "a.parse(['--local-r', 'x'])")),
    "handler around a computed import": (
        "TOR503",
        beside(
            {"a.py": "def f(w):\n try: torch.fft.fft(w).argmax()\n except RuntimeError: pass"},
            catching("importlib.import_module('a').f([1])", "TypeError"),
        ),
    ),
    "error text in another file": (
        "TOR001",
        beside({"a.py": "torch.cholesky(m)"}, "str(error).startswith('cholesky')"),
    ),
    "moved import under a stand-in": (
        "TOR004",
        beside(
            {"a.py": "from torchvision.models.utils import load_state_dict_from_url as f\nf(u)"},
            "import sys\nfor name in FAKED: sys.modules[name] = Mock()",
        ),
    ),
    "default of an unwrapped function": (
        "TOR003",
        beside(
            {**CHECKPOINT, **pinned("2.0.1")},
            "unwrap(torch.utils.checkpoint.checkpoint).__kwdefaults__['use_reentrant'] = False",
        ),
    ),
    "scale first under an override": (
        "TOR111",
        beside({"a.py": "x.mul_(2).add_(2, y)"}, "class Q:\n    def __torch_function__(s): ..."),
    ),
    "GPU from a mock": (
        "TOR502",
        beside(
            {
                "a.py": "def start(rank):\n    torch.cuda.set_device(rank)\n"
                "    torch.distributed.init_process_group('nccl')"
            },
            "from unittest import mock\nmock.patch('torch.cuda')",
        ),
    ),
    "annotation that may be called": (
        "TOR101",
        beside(
            {"a.py": "class State:\n    scaler: torch.cuda.amp.GradScaler"}, "get_type_hints(c)"
        ),
    ),
    "scaler's class by its name": (
        "TOR101",
        beside(SCALER, "OLD = getattr(torch.cuda.amp, 'GradScaler', None)"),
    ),
    "scaler's class by a computed device": (
        "TOR101",
        beside(SCALER, "isinstance(s, getattr(torch, device).amp.GradScaler)"),
    ),
    "scaler made again from its type": (
        "TOR101",
        extended({"a.py": "s = torch.cuda.amp.GradScaler()"}, "def f(o): type(o)(4.0)\nf(s)"),
    ),
    "autocast made again from its type": (
        "TOR101",
        extended({"a.py": "a = torch.cpu.amp.autocast()"}, "type(a)(enabled=False)"),
    ),
    "patch of the module around it": ("TOR101", beside(SCALER, "mock.patch('torch.cuda')")),
    "patch of a submodule": ("TOR101", beside(SCALER, "torch.cuda.amp = fake")),
    "patch of what the old one calls": (
        "TOR101",
        beside(
            {"a.py": "torch.cuda.memory_cached()"},
            "mock.patch('torch.cuda.memory.memory_reserved')",
        ),
    ),
    "mock of an iterator": ("TOR554", beside(NEXT, "batches.next.return_value = 1")),
    "leftovers of the parser": (
        "TOR552",
        edited(
            {"a.py": f"{PARSER['a.py']}\nargs, rest = parser.parse_known_args()\nrun(args)"},
            "run(args)",
            "run(args, rest)",
        ),
    ),
    "stand-in for the loader": (
        "TOR554",
        beside(NEXT, "from unittest import mock\nmock.patch('torch.utils.data.DataLoader', Old)"),
    ),
    "scale first in what another file scripts": (
        "TOR111",
        beside({"a.py": "def f(x, y, a): x.mul_(2).add_(y, a)"}, "import a\ntorch.jit.script(a.f)"),
    ),
    "parts of what is no tensor": (
        "TOR557",
        beside(ISTFT, "import a\nclass Pair:\n    imag: object = 0"),
    ),
    "stand-in for what dynamo imports": (
        "TOR501",
        beside(
            {"a.py": "def read(p): return torch.load(p)"}, "import sys\nsys.modules['triton'] = 0"
        ),
    ),
    "new imports among the locals": (
        "TOR501",
        extended(
            {"a.py": "def read(p):\n    import torch\n    x = torch.load(p)"}, "    f(**locals())"
        ),
    ),
    "population that may be lazy": (
        "TOR581",
        edited({"a.py": "import random\nrandom.sample(set(a) if a else [1], 1)"}, "[1]", "Lazy(n)"),
    ),
    "default changed in another file": (
        "TOR003",
        beside(
            CHECKPOINT, "torch.utils.checkpoint.checkpoint.__wrapped__.__kwdefaults__.update(k)"
        ),
    ),
    "weights among the other keywords": (
        "TOR201",
        edited(
            {"a.py": "import torchvision\ntorchvision.models.vgg11(False)"}, "False", "False, **k"
        ),
    ),
    "result printed by its name": (
        "TOR001",
        extended({"a.py": "result = torch.qr(x)"}, "print(f'{result}')"),
    ),
    "empty vector": (
        "TOR001",
        edited({"a.py": "x = y if y else z\ntorch.cholesky(x)"}, "else z", "else torch.empty(0)"),
    ),
    "set that is sometimes a tensor": (
        "TOR504",
        edited({"a.py": "torch.optim.SGD(set(a) if a else [b])"}, "[b]", "torch.ones(2)"),
    ),
    "value that was not given": (
        "TOR503",
        edited(
            {
                "a.py": "def f():\n    try: torch.fft.fft(torch.ones(4)).topk(1)\n"
                "    except RuntimeError: pass\n" + catching("f()", "TypeError")
            },
            "topk(1)",
            "topk(None)",
        ),
    ),
    "parts that may be complex": ("TOR557", edited(ISTFT, "z.", "")),
    "keyword that is ignored today": ("TOR532", edited(GRID, "1.12.1", "2.0.1")),
    "import that loads a module": ("TOR004", edited(UNUSED, "import torchvision\n", "")),
}


@pytest.mark.parametrize("name", CASES)
def test_fix_becomes_unsafe(tmp_path, name):
    code, (plain, relying) = CASES[name]
    assert verdicts(tmp_path / "plain", code, with_torch(plain)) == ["safe"]
    assert verdicts(tmp_path / "relying", code, with_torch(relying)) == ["unsafe"]


@pytest.mark.parametrize(
    ("source", "written"),
    [
        (
            "class Many:\n    def __getattr__(self, name): ...\nSGD(set(Many().parameters()))",
            "SGD(list(dict.fromkeys(Many().parameters())))",
        ),
        ("rest = (p for p in ps)\nSGD(set(ps) - set(rest))", "SGD(list(set(ps) - set(rest)))"),
        (
            "class Mine(SGD):\n    @keep\n    def __init__(self, ps): super().__init__(ps)\n"
            "Mine(set(ps), lr=1)",
            "Mine(set(ps), lr=1)",
        ),
    ],
)
def test_an_optimiser_keeps_the_members_of_its_set(tmp_path, source, written):
    assert written in fixed(tmp_path, f"from torch.optim import SGD\n{source}\n")


@pytest.mark.parametrize(("name", "verdict"), [("inner", "unsafe"), ("transform", None)])
def test_no_new_method_hides_a_submodule(tmp_path, name, verdict):
    source = "from torchvision.transforms import v2\nclass Mine(v2.Transform):\n"
    source += f"    def _transform(self, inpt, params): return self.{name}(inpt)\n"
    assert verdicts(tmp_path, "TOR560", {"a.py": source, **pinned("2.4.1")}) == [verdict]


def test_class_that_an_app_tests_for_changes_with_the_library(tmp_path):
    files = {**in_library(SCALER), "b.py": "import mine\nisinstance(s, torch.cuda.amp.GradScaler)"}
    assert verdicts(tmp_path, "TOR101", with_torch(files)) == ["unsafe", "unsafe"]


def test_import_that_a_config_file_names_stays(tmp_path):
    write(tmp_path, {"c.json": '{"_target_": "a.GradScaler"}'})
    line = "from torch.cuda.amp import GradScaler\n"
    assert line in fixed(tmp_path, f"{line}\nscaler = GradScaler()\n")


def test_function_that_an_override_picks_out_gets_no_safe_fix(tmp_path):
    files = {**QR, "b.py": OVERRIDE.format("func in TABLE"), "c.py": "TABLE = {torch.qr: mine}"}
    assert verdicts(tmp_path, "TOR001", with_torch(files)) == ["unsafe", None]


@pytest.mark.parametrize(("code", "files"), [("TOR532", SAMPLER), ("TOR560", SUBSET)])
def test_class_mixed_under_another_name_gets_no_fix(tmp_path, code, files):
    assert verdicts(tmp_path, code, with_torch(files)) == ["safe"]
    assert verdicts(tmp_path, code, with_torch({"b.py": MIXED})) == [None]


@pytest.mark.parametrize(
    "other", ["args.checkpoint = 'last.pt'", "args.checkpoint = os.path.join(folder, name)"]
)
def test_data_of_the_same_name_is_no_patch(tmp_path, other):
    files = {**CHECKPOINT, "b.py": f"import os\n{other}"}
    assert verdicts(tmp_path, "TOR003", with_torch(files)) == ["safe"]


@pytest.mark.parametrize(
    "call", ["lu(a)", "lu_solve(a, b, c)", "chain_matmul(a, b)", "range(0, 3)"]
)
def test_successor_that_differs_at_its_edges_is_unsafe(tmp_path, call):
    assert verdicts(tmp_path, "TOR101", with_torch({"a.py": f"torch.{call}"})) == ["unsafe"]


def test_caught_refusal_does_not_break(tmp_path):
    files = {"a.py": "def need(): assert torch.__version__.startswith('2.4')"}
    [stopping] = records(tmp_path, "TOR551", with_torch(files))
    caught = {"b.py": "import a\n" + catching("a.need()", "AssertionError")}
    [going_on] = records(tmp_path, "TOR551", with_torch(caught))
    assert (stopping["severity"], going_on["severity"]) == ("breaks", "changes-results")


@pytest.mark.parametrize(
    ("scripted", "expected"), [("Net()", ["breaks"]), ("model", ["warns"]), ("Other()", [])]
)
def test_annotation_breaks_only_a_class_seen_to_be_scripted(tmp_path, scripted, expected):
    source = (
        "class Net(torch.nn.Module):\n    def forward(self, x):\n        self.n: int = 1\n"
        f"class Other(torch.nn.Module): pass\nNet()\ntorch.jit.script({scripted})"
    )
    found = records(tmp_path, "TOR563", with_torch({"a.py": source}))
    assert [each["severity"] for each in found] == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "with torch.cpu.amp.autocast(): f()",
            'with torch.amp.autocast("cpu", dtype=torch.bfloat16): f()',
        ),
        ("x.masked_fill(1 - m.byte(), 0)", "x.masked_fill((1 - m.byte()) != 0, 0)"),
        (
            "torch.utils.data.DataLoader(d, num_workers=0 if a else 2, prefetch_factor=2)",
            "torch.utils.data.DataLoader(\n"
            "    d, num_workers=0 if a else 2, prefetch_factor=2 if (0 if a else 2) else None\n)",
        ),
        (
            'assert torch.__version__[:4] > "2.4"',
            'assert tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 4)',
        ),
        ("torch.lu(a)[0]", "torch.linalg.lu_factor_ex(a)[0]"),
        ("torch.range(0, n - 1)", "torch.arange(0, float(n))"),
        (
            'a = not torch.__version__.startswith("2.1")',
            'a = tuple(map(int, torch.__version__.split(".")[:2])) != (2, 1)',
        ),
        (
            'import torchaudio\nif windows:\n    torchaudio.set_audio_backend("soundfile")\n'
            "torchaudio.load(path)",
            "import torchaudio\ntorchaudio.load(path)",
        ),
    ],
)
def test_what_is_written(tmp_path, old, new):
    assert fixed(tmp_path, f"import torch\n{old}\n", "--unsafe-fixes") == f"import torch\n{new}\n"


@pytest.mark.parametrize(
    ("code", "source"),
    [
        ("TOR550", "def f(map): assert torch.__version__[:3] >= '2.2', map"),
        ("TOR557", "torch.istft(torch.view_as_real(z).view(COMPLEX).squeeze(-1), 16)"),
        (
            "TOR530",
            "torch._inductor.config.patch(benchmark_epilogue_fusion=0, "
            "benchmark_template_fusion=0)",
        ),
    ],
)
def test_nothing_is_written(tmp_path, code, source):
    source = f"import torch\n{source}\n"
    assert fixed(tmp_path, source, "--unsafe-fixes", "--select", code) == source


@pytest.mark.parametrize(("heir", "count"), [("", 1), ("class LSTM(RNN, nn.LSTM): pass\n", 0)])
def test_super_in_a_mixin_is_not_its_own_base(tmp_path, heir, count):
    source = "from torch import nn\nclass RNN(nn.RNNBase):\n"
    source += f"    def forward(self, x, hx): return super().forward(x, hx=hx)\n{heir}"
    assert len(records(tmp_path, "TOR532", {"a.py": source})) == count


@pytest.mark.parametrize(("use", "stays"), [("a.make()", False), ("build(a, name)", True)])
def test_an_import_stays_in_a_module_that_is_handed_on(tmp_path, use, stays):
    source = "import torch\nfrom torch.cuda.amp import GradScaler\ndef make(): GradScaler()\n"
    write(tmp_path, {"a.py": source, "b.py": f"import a\n{use}\n"})
    torchfix(tmp_path, "--fix", "a.py")
    assert ("torch.cuda.amp import GradScaler" in (tmp_path / "a.py").read_text()) == stays


@pytest.mark.parametrize(("method", "count"), [("cholesky", 0), ("other", 1)])
def test_a_method_of_the_project_is_not_taken_for_a_tensors(tmp_path, method, count):
    files = {"a.py": "import torch\nlazy.cholesky()\n", "b.py": f"class L:\n def {method}(s): 0\n"}
    assert len(records(tmp_path, "TOR533", files)) == count


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("patch")])
def test_a_patch_is_found_as_well_among_many_files(tmp_path, monkeypatch, name):
    monkeypatch.setattr("torchfix_codemods.idioms.patches._MANY_FILES", 0)
    test_fix_becomes_unsafe(tmp_path, name)


@pytest.mark.parametrize(
    "target",
    [
        'f"torchvision.models.{arch}"',
        '"torchvision.models.%s" % arch',
        '"{}.resnet18".format(a.__name__)',
        'HOME + ".resnet18"',
    ],
)
def test_a_mock_under_a_computed_name_makes_the_fix_unsafe(tmp_path, target):
    files = {"a.py": "from torchvision import models\nmodels.resnet18(pretrained=True)"}
    assert verdicts(tmp_path / "plain", "TOR201", files) == ["safe"]
    files["b.py"] = f"from unittest import mock\nmock.patch({target}, fake)"
    assert verdicts(tmp_path / "mocked", "TOR201", files) == ["unsafe"]


@pytest.mark.parametrize(
    ("name", "text", "stays"),
    [
        ("c.json", '{"scaler": "a:GradScaler"}', True),
        ("run.sh", 'python -c "from a import make, GradScaler"', True),
        ("README.txt", ">>> from a import GradScaler", True),
        ("README.txt", "There is a GradScaler in a.", False),
    ],
)
def test_an_import_stays_for_another_kind_of_file(tmp_path, name, text, stays):
    source = "import torch\nfrom torch.cuda.amp import GradScaler\ndef make(): GradScaler()\n"
    torchfix(write(tmp_path, {"a.py": source, name: text}), "--fix")
    assert ("torch.cuda.amp import GradScaler" in (tmp_path / "a.py").read_text()) == stays


def test_a_name_that_is_rebound_through_globals_gets_no_fix(tmp_path):
    source = f"{CHECKPOINT['a.py']}\ndef turn_off(): globals()['checkpoint'] = call\n"
    assert verdicts(tmp_path, "TOR003", {"a.py": source}) == [None]


@pytest.mark.parametrize(("magic", "stays"), [("%run -i step.py", True), ("%run step.py", False)])
def test_an_import_stays_for_a_script_that_shares_the_notebooks_names(tmp_path, magic, stays):
    sources = ["import torch\nfrom torch.cuda.amp import GradScaler\nGradScaler()", magic]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": s} for s in sources]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    torchfix(write(tmp_path, {"a.ipynb": json.dumps(notebook)}), "--fix")
    assert ("import GradScaler" in (tmp_path / "a.ipynb").read_text()) == stays


def test_an_import_that_probes_for_a_package_stays(tmp_path):
    source = "try:\n    import torchaudio\n    torchaudio.set_audio_backend('soundfile')\n"
    source += "    HAS_AUDIO = True\nexcept ImportError:\n    HAS_AUDIO = False\n"
    result = fixed(write(tmp_path, pinned("2.4.1")), source)
    assert ("import torchaudio" in result, "set_audio_backend" in result) == (True, False)


def test_an_import_that_runs_a_file_of_the_project_stays(tmp_path):
    write(tmp_path, {"plugins.py": "class State: pass\nregister(State)\n"})
    source = "import torch\nfrom plugins import State\nclass M(torch.nn.Module):\n"
    source += "    def forward(self, x):\n        self.m: State = x\ntorch.jit.script(M())\n"
    result = fixed(tmp_path, source)
    assert ("import State" in result, "self.m = x" in result) == (True, True)


@pytest.mark.parametrize("inner", ["with torch.cpu.amp.autocast(dtype=None): f()", "c.fast_dtype"])
def test_a_block_that_is_off_keeps_a_dtype_that_shows(tmp_path, inner):
    source = f"import torch\nwith torch.cpu.amp.autocast(enabled=False) as c:\n    {inner}\n"
    assert "enabled=False, dtype=torch.bfloat16" in fixed(tmp_path, source)
