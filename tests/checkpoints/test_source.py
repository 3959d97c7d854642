"""What the source shows of the values in a checkpoint."""

import pytest

from harness import torchfix, write
from load_fixes import HEAD, NAMESPACE, PARSED, PATHS, RANGE, allowed, fixed_text, records
from saved_contents import CONTENTS, RESUME, project


@pytest.mark.parametrize(("value", "outcome"), CONTENTS)
def test_outcome(tmp_path, value, outcome):
    found = records(write(tmp_path, project(value)))
    kinds = {record["fix"]["applicability"] if record["fix"] else "refused" for record in found}
    assert next((k for k in ("refused", "unsafe", "safe") if k in kinds), "plain") == outcome
    assert all(record["severity"] == "breaks" for record in found)


SAVER = "import torch\ndef save(state, path):\n    torch.save(state, path)\n"
WAYS = {
    "an item set later": f"s = {{}}\ns['x'] = {PARSED}\ntorch.save(s, p)",
    "update": f"s = dict(a=1)\ns.update(x={PARSED})\ntorch.save(s, p)",
    "a list that grows": f"s = []\ns.append({PARSED})\ntorch.save({{'x': s}}, p)",
    "unpacked": f"s = {{'x': {PARSED}}}\ntorch.save({{**s}}, p)",
    "known arguments": "a, rest = argparse.ArgumentParser().parse_known_args()\n"
    "torch.save({'x': a}, p)",
    "an annotation": "def f(a: argparse.Namespace | None):\n    torch.save({'x': a}, p)",
    "a function in another file": f"from lib import save\nsave({{'x': {PARSED}}}, p)",
    "a wrapper with a star": "def save(*a, **k):\n    torch.save(*a, **k)\n"
    f"save({{'x': {PARSED}}}, p)",
    "keywords": f"def save(**k):\n    torch.save(k, p)\nsave(x={PARSED})",
    "a field of a base class": "class A:\n    def __init__(self, a): self.a = a\n"
    "class B(A):\n    def __init__(self, b): super().__init__(b)\n"
    f"    def save(self): torch.save({{'x': self.a}}, p)\nB({PARSED}).save()",
    "a state_dict of its own": "class A:\n    def __init__(self, a): self.a = a\n"
    f"    def state_dict(self): return {{'x': self.a}}\ntorch.save(A({PARSED}).state_dict(), p)",
    "a spawned worker": "def work(rank, a):\n    torch.save({'x': a}, p)\n"
    f"torch.multiprocessing.spawn(work, args=({PARSED},))",
    "a partial": "def work(rank, a):\n    torch.save({'x': a}, p)\n"
    f"import functools\nrun = functools.partial(work, 0)\nrun({PARSED})",
    "a function under another name": f"from lib import save as keep\nkeep({{'x': {PARSED}}}, p)",
    "an inherited constructor": "class A:\n    def __init__(self, a): self.a = a\n"
    f"class B(A):\n    def save(self): torch.save({{'x': self.a}}, p)\nB({PARSED})",
    "all the items of a dict": f"s = {{'x': {PARSED}}}\n"
    "torch.save({k: v for k, v in s.items()}, 'last.pt')",
    "a default of the parser": "parser = argparse.ArgumentParser()\nparser.set_defaults(rate=1)\n"
    "torch.save({'x': parser.parse_args()}, p)",
    "a loop": f"for a in [{PARSED}]:\n    torch.save({{'x': a}}, p)",
    "recursion": f"def f(a):\n    return f(a) if a else a\ntorch.save({{'x': f({PARSED})}}, p)",
}


@pytest.mark.parametrize("way", WAYS)
def test_value_is_followed(tmp_path, way):
    assert allowed(tmp_path, {"train.py": HEAD + WAYS[way], "lib.py": SAVER}) == [NAMESPACE]


def test_each_call_of_a_function_keeps_its_own_argument(tmp_path):
    train = f"def same(a): return a\nsame({PARSED})\ntorch.save({{'x': same(range(1))}}, p)"
    assert allowed(tmp_path, {"train.py": HEAD + train}) == [RANGE]


def test_only_the_option_that_is_saved_counts(tmp_path):
    train = """
parser = argparse.ArgumentParser()
parser.add_argument("--out-dir", type=pathlib.Path)
parser.add_argument("--rate", type=np.float32)
torch.save({"x": parser.parse_args().out_dir}, p)
"""
    assert allowed(tmp_path, {"train.py": HEAD + train}) == [PATHS]


SETUP = """
import dataclasses, enum
class Kind(enum.Enum):
    A = 1
@dataclasses.dataclass
class Setup:
    kind: Kind
    rate: float = 0.1
"""
PLAIN = {
    "only named so": f"{PARSED}\ndef f(args):\n    torch.save({{'x': args}}, p)",
    "made a dict on the way": f"def parse():\n    args = {PARSED}\n    args = vars(args)\n"
    "    return args\nclass Run:\n    def __init__(self, args): self.args = args\n"
    "    def save(self): torch.save({'x': self.args}, p)\nRun(parse())",
    "replaced by its name": f"{SETUP}c = dataclasses.asdict(Setup(Kind.A))\n"
    "c['kind'] = c['kind'].name\ntorch.save({'x': c}, p)",
    "replaced in a copy": f"{SETUP}c = dataclasses.asdict(Setup(Kind.A))\n"
    "torch.save({'x': {**c, 'kind': 'A'}, 'y': dict(c, kind='A')}, p)",
    "deleted": f"s = {{'x': 1, 'a': {PARSED}, 'b': range(1)}}\ndel s['a']\ns.pop('b')\n"
    "torch.save(s, p)",
    "cleaned in a loop": "s = {'x': pathlib.Path()}\nfor k, v in s.items():\n    s[k] = str(v)\n"
    "torch.save(s, p)",
    "only if it has no state": "def f(o):\n    s = {}\n"
    "    s['x'] = o.state_dict() if hasattr(o, 'state_dict') else o\n    torch.save(s, p)\n"
    "f(torch.optim.SGD([]))",
    "from another package": "from timm.utils import get_state_dict\n"
    "torch.save({'x': get_state_dict(ema)}, p)",
    "some of its attributes": "class Pool(list): pass\nclass Run:\n"
    "    def __init__(self): self.net, self.pool = 1, Pool()\n    def save(self):\n"
    "        torch.save({k: v for k, v in vars(self).items() if k.startswith('net')}, 'last.pt')",
    "some of them, in a loop": "class Pool(list): pass\nclass Run:\n"
    "    def __init__(self): self.net, self.pool = 1, Pool()\n    def save(self):\n        s = {}\n"
    "        for k in self.__dict__:\n            if k.startswith('net'): s[k] = self.__dict__[k]\n"
    "        torch.save(s, 'last.pt')",
}


@pytest.mark.parametrize("way", PLAIN)
def test_value_that_is_plain_or_unknown_gives_no_finding(tmp_path, way):
    assert records(write(tmp_path, {"train.py": HEAD + PLAIN[way], "resume.py": RESUME})) == []


def test_a_replacement_after_the_save_changes_nothing(tmp_path):
    train = f"s = {{'x': {PARSED}}}\ntorch.save(s, p)\ns['x'] = None"
    assert allowed(tmp_path, {"train.py": HEAD + train}) == [NAMESPACE]


@pytest.mark.parametrize(
    "train",
    [
        "def new(): return defaultdict(int)\ntorch.save({'x': new()}, p)",
        "state = {'x': defaultdict(int)}\nstate['x'][0] += 1\ntorch.save(state, p)",
    ],
)
def test_a_defaultdict_that_others_can_reach_counts_as_filled(tmp_path, train):
    files = {"train.py": f"{HEAD}from collections import defaultdict\n{train}", "resume.py": RESUME}
    (record,) = records(write(tmp_path, files))
    assert "filled `defaultdict`" in record["message"]


def test_a_long_list_of_classes_is_whole_only_in_the_fix(tmp_path):
    names = [f"C{number}" for number in range(25)]
    classes = "".join(f"class {name}(torch.nn.Module): pass\n" for name in names)
    save = f"torch.save({{'x': [{'(), '.join(names)}()]}}, p)"
    files = {"net.py": f"import torch\n{classes}def save(p):\n    {save}", "resume.py": RESUME}
    assert "`C0`, `C1` and 23 more" in torchfix(write(tmp_path, files)).out
    [listed] = allowed(tmp_path, {}, "resume.py", "--unsafe-fixes")
    assert listed == set(names)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("if isinstance(a, Options): pass\n    else: SAVE", PATHS),
        ("if isinstance(a, (Options, int)): return\n    SAVE", PATHS),
        ("if not isinstance(a, Options): SAVE", PATHS),
        ("if isinstance(a, Options): SAVE", {"Options", *PATHS}),
        ("if isinstance(a, Options): return\n    a = Options()\n    SAVE", {"Options"}),
    ],
)
def test_a_class_that_a_test_rules_out_is_not_saved(tmp_path, body, names):
    head = HEAD + "import dataclasses\n@dataclasses.dataclass\nclass Options: pass\n"
    body = body.replace("SAVE", "torch.save({'x': a}, p)")
    source = f"{head}def f(a: Options | pathlib.Path):\n    {body}"
    assert allowed(tmp_path, {"net.py": source}) == [names]


def test_class_in_a_namespace_package_has_its_full_name(tmp_path):
    files = {
        "ns/p/__init__.py": "from .kinds import Mode\n",
        "ns/p/kinds.py": "import enum\nclass Mode(enum.Enum):\n    A = 1\n",
        "train.py": HEAD + "from ns.p import Mode\ntorch.save({'x': Mode.A}, p)",
    }
    assert '(Mode, "ns.p.kinds.Mode")' in fixed_text(tmp_path, files).replace("'", '"')


@pytest.mark.parametrize(
    ("name", "use", "what"),
    [
        ("net", "net.eval()", "a whole model"),
        ("o", "o.zero_grad(), o.step()", "an optimiser"),
    ],
)
def test_an_unknown_value_is_told_by_its_use(tmp_path, name, use, what):
    train = f"{HEAD}def f({name}):\n    {use}\n    torch.save({{'x': {name}}}, p)\n"
    (record,) = records(write(tmp_path, {"train.py": train, "resume.py": RESUME}))
    assert what in record["message"]


def test_model_with_layers_that_cannot_be_listed_stays_a_finding(tmp_path):
    train = """
class Net(torch.nn.Module):
    def __init__(self, name):
        self.layer = eval(name)()
torch.save({"x": Net("a")}, p)
"""
    allowed(tmp_path, {"train.py": HEAD + train}, "resume.py", "--unsafe-fixes")
    (record,) = records(tmp_path)
    assert "--checkpoints" in record["no_fix_reason"]


HOOKS = {
    "a setter": "@property\n    def a(self): ...\n    @a.setter\n    def a(self, value): ...",
    "after init": "def __post_init__(self): requests.get(self.url)",
    "a harmless one too": "def __post_init__(self): self.url = str(self.url)",
    "a hash": "def __hash__(self): return len(open(self.url).read())",
    "what torch calls": "def to(self, **options): print(self.url)",
    "a factory": "folder: str = dataclasses.field(default_factory=tempfile.mkdtemp)",
    "a lambda": "token: str = dataclasses.field(default_factory=lambda: os.environ['A'])",
    "a hook by assignment": "__post_init__ = prepare",
    "a hook under a test": "if new:\n        def __post_init__(self): ...",
    "a hook set later": "pass\nJob.__setstate__ = restore",
    "a repr, a getter": "def __repr__(self): return self.a\n    @property\n    def a(self): ...",
    "a tensor's method": "def detach(self): open(self.url, 'w')",
    "a format of the file's": "def __str__(self): return self.url.format(c=self)",
    "a secret as default": "token: str = TOKEN\nTOKEN = os.environ['A']",
    "a descriptor": "size = Checked()",
    "a repr that works": "def __repr__(self): return open(self.url).read()",
}
INERT = {
    "a method": "def fetch(self): return requests.get(self.url)",
    "a getter": "@property\n    def host(self): return self.url.split('/')[0]",
    "a list": "steps: list = dataclasses.field(default_factory=lambda: [1])",
    "a repr": "def __repr__(self): return f'{self.url}'",
}


@pytest.mark.parametrize("member", HOOKS | INERT)
def test_data_class_is_safe_only_if_a_file_can_run_nothing_of_it(tmp_path, member):
    kinds = "import dataclasses\n@dataclasses.dataclass\nclass Job:\n    url: str\n    "
    train = "import torch, kinds\ntorch.save({'x': kinds.Job('a')}, p)"
    files = {"kinds.py": kinds + (HOOKS | INERT)[member], "train.py": train, "resume.py": RESUME}
    [record] = records(write(tmp_path, files))
    assert record["fix"]["applicability"] == ("unsafe" if member in HOOKS else "safe")


@pytest.mark.parametrize(
    ("train", "why"),
    [
        ("x = np.float64(1)", "read memory"),
        ("from omegaconf import OmegaConf\nx = OmegaConf.create()", "read the environment"),
        (
            "import attrs\n@attrs.define\nclass A:\n    def __attrs_post_init__(s): ...\nx = A()",
            "run `A.__attrs_post_init__`",
        ),
    ],
)
def test_an_unsafe_fix_says_what_a_file_could_do(tmp_path, train, why):
    source = f"{HEAD}{train}\ntorch.save(x, p)\ntorch.load(p)\n"
    [record] = records(write(tmp_path, {"a.py": source}))
    assert record["fix"]["applicability"] == "unsafe"
    assert why in record["fix"]["note"]


def test_a_scalar_needs_no_array(tmp_path):
    train = HEAD + "torch.save({'x': np.float64(1)}, p)"
    listed = allowed(tmp_path, {"train.py": train}, "resume.py", "--unsafe-fixes")
    assert listed == [{"dtype", "*", "scalar"}]


def test_a_whole_model_is_one_finding_and_no_safe_edit(tmp_path):
    net = "class Net(torch.nn.Module): pass\ntorch.save({'net': Net()}, p)\ntorch.load(p)\n"
    assert fixed_text(tmp_path, {"a.py": HEAD + net}, "a.py") == HEAD + net
    [record] = records(tmp_path, "a.py")
    assert (record["severity"], record["fix"]["applicability"]) == ("breaks", "unsafe")


def test_deep_chain_of_values_is_given_up_quietly(tmp_path):
    chain = "".join(f"x{n + 1} = x{n} + x{n}\n" for n in range(3000))
    assert allowed(tmp_path, {"train.py": f"{HEAD}x0 = 1\n{chain}torch.save(x3000, p)"}) == []
