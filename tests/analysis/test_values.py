"""What the tracer says that the argument of `use(...)` can hold."""

import ast

import pytest

from harness import write
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.api import argument, values
from torchfix.project.neighbours import Neighbours
from torchfix.project.project import Project


def use_in(source, directory=None, **others):
    neighbours = None
    if directory:
        write(directory, {"main.py": source} | {f"{k}.py": v for k, v in others.items()})
        neighbours = Neighbours(Project(directory), directory / "main.py", {}, {})
    module = Module(parse(source.encode()), neighbours)
    if neighbours:
        neighbours.opened[module.path] = module
    return module, module.call_of(module.uses("use")[0])


def shown(found):
    """`?` marks an unknown value, and `...` that other code may give more."""
    marks = {"unknown": "?{}", "option": "option", "index": "index"}
    texts = {marks.get(v.kind, "{}").format(ast.unparse(v.node)) for v in found}
    return " ".join([*sorted(texts), *([] if found.is_closed else ["..."])])


PARSER = "p.add_argument('-n', '--the-name', default=1)\np.add_argument('--other')\n"
CASES = {
    "use(1 + 2)": "1 + 2",
    "x = 1 if c else 2\nuse(x)": "1 2",
    "x = None if c else 1\nuse(x or 2)": "1 2",
    "x = 1\nx += 2\nuse(x)": "x + 2",
    "x = 1\nwhile c:\n x = x if d else 2\nuse(x)": "1 2",
    "x = (1, 2)\nwhile c:\n x = x[0]\nuse(x)": "(1, 2) 1 ...",
    "x = 1\nexec(text)\nuse(x)": "1 ?x",
    "import a\nx = a.b if c else 0\nuse(x)": "0 a.b",
    "use(x.view(1))": "?x.view(1)",
    "x = 1\nwith a: x = 2\nuse(x)": "2",
    "x = 1\nwith suppress(OSError): x = 2\nuse(x)": "1 2",
    "x = 1\nwith self.assertRaises(E):\n x = 2\n x = 3\nuse(x)": "1 2 3",
    "x = 1\n[use(x) for a in b if (x := 2)]": "1 2",
    "x = 1\nuse(x) if (x := 2) else 0": "1 2",
    "with a as x: use(x)": "?x",
    # Containers
    "a, (b, c) = 1, (2, 3)\nuse(c)": "3",
    "a, *b, c = 1, 2, 3, 4\nuse(c)": "?c",
    "for x in [1, *(2, 3)] + [4]: use(x)": "1 2 3 4 ...",
    "for k, x in {'a': 1}.items(): use(x)": "1",
    "for i, x in enumerate((1, 2), 5): use(x)": "1 2",
    "for i, x in enumerate((1, 2)): use(i)": "?i",
    "for i, x in enumerate({'a': 1}.items()): use(x)": "?x",
    "for y, (_, x) in zip((0,), ((1, 2),)): use(x)": "2",
    "d = {'a': 1, 'b': 2}\ne = {k: v for k, v in d.items() if c}\nuse(e['a'])": "1",
    "d = {'a': 1}\ne = {k: v for k, v in d.items() if c}\nuse(e.get('a', 2))": "1 2",
    "d = {'a': 1, 'b': 2}\ne = {f(k): v for k, v in d.items()}\nuse(e['a'])": "1 2",
    "for x in {'a': 1}: use(x)": "?x",
    "d = {'a': 1, 'b': 2}\nuse(d['a'])": "1",
    "d = dict(a=1)\nd['a'] = 2\nuse(d['a'])": "2",
    "d = dict(a=1)\nif c: d['a'] = 2\nuse(d['a'])": "1 2",
    "d = {}\nd['a'] = 1\nd = {'a': 2}\nuse(d['a'])": "2",
    "d = {'a': 1}\nchange(d)\nuse(d['a'])": "1 ...",
    "d = {'a': 1}\nd.update(other)\nuse(d['a'])": "1 ?d['a']",
    "d = {'a': {}}\nd['a']['b'] = 1\nuse(d['a']['b'])": "1 ...",
    "use({**{'a': 1}, 'a': 2}['a'])": "2 ...",
    "d = {'a': 1}\nuse(d.get('b'))": "None",
    "d = {'a': 1}\nuse(d.get('a', 2))": "1",
    "x = []\nx.append(1)\nx.extend([2])\nuse(x[i])": "1 2 ...",
    "d = {}\nwhile c: d = {**d, 'a': 1}\nuse(d['a'])": "1 ...",
    "x = [1, 2]\ndel x[0]\nuse(x[1])": "2 ...",
    "d = {}\ndef g(): d['a'] = 1\nd['a'] = 2\ng()\nuse(d['a'])": "1 2",
    "def f(**k):\n change(k)\n return k['x']\nuse(f(x=2))": "2 ...",
    "from a import *\nif c: x = 1\nuse(x)": "1 ...",
    # Functions
    "def f(x=1): use(x)": "1 ?x",
    "def f(x=1): use(x)\nf(2)\nf()": "1 2 ...",
    "def g():\n def f(x): use(x)\n f(1)": "1",
    "def g():\n def f(x): use(x)\n f(1)\n return f": "1 ...",
    "def f(x): return x\nf(1)\nuse(f(2))": "2",
    "def f(x=0): return x\nuse(f(**{'x': 2}))": "2",
    "def f(**k): return k['x']\nuse(f(x=2, y=3))": "2",
    "def f(*a): return a[1]\nuse(f(2, 3))": "3",
    "def f():\n if c: return 1\nuse(f())": "1 ...",
    "def f(): return f() if c else 1\nuse(f())": "1 ...",
    "def f(i, x): use(x)\nspawn(f, args=(1,))": "1 ...",
    "def f(i, x): use(i)\nspawn(f, (1,))": "index ...",
    "def f(x): use(x)\nProcess(target=f, args=[1])": "1 ...",
    "def f(x, y): use(y)\ng = partial(f, 1)\ng(2)": "2 ...",
    # Objects
    "class A:\n def __init__(self, x=1): self.x = x\n def f(self): use(self.x)": "1 ?x ...",
    "class A:\n def __init__(self, x): self.x = x\nA(1)\nuse(A(2).x)": "2 ...",
    "class A:\n x = 1\nclass B(A):\n x = 2\nuse(B.x)": "2 ...",
    "class A:\n x: int = 1\n y: int = 2\nuse(A(y=3).y)": "3 ...",
    "class A:\n def x(self): return 1\nuse(A().x())": "1 ...",
    "class A:\n def f(self): self.register_it('x', 1)\n def g(self): use(self.x)": "1 ...",
    PARSER + "use(p.parse_args().the_name)": "1 option ...",
    PARSER + "def f(args): use(args.other)": "None option ...",
    "use(config.x)": "?config.x ...",
}


@pytest.mark.parametrize("source", CASES)
def test_in_one_file(source):
    module, call = use_in(source)
    assert shown(values(module, call.args[0])) == CASES[source]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("use(0, 1)", "1"),
        ("use(0)", ""),
        ("use(*(0, 1))", "1"),
        ("use(*rest)", "?rest"),
        ("k = dict(b=1)\nuse(**k)\nk['b'] = 2", "1"),
        ("def f(**k): use(**k)\nf(b=1, c=2)", "1 ..."),
    ],
)
def test_an_argument(source, expected):
    assert shown(argument(*use_in(source), "b", 1)) == expected


def test_the_entries_of_a_mapping_show_their_keys():
    module, call = use_in("k = dict({'a': 1}, b=2)\nk['c'] = 3\nuse(k)")
    entries = values(module, call.args[0]).entries()
    assert [module.code(each.place) for each in entries] == ["'a'", "b=2", "'c'"]


def test_until_and_through():
    module, call = use_in("y = 1\nz = 2\nx = y.view() if c else z\nuse(x)")
    found = values(
        module,
        call.args[0],
        until=lambda code: ast.unparse(code.node) == "z",
        through=lambda code: code.node.func.value if isinstance(code.node, ast.Call) else None,
    )
    assert shown(found) == "1 z"


def test_imports_are_followed_to_any_depth(tmp_path):
    files = {"a": "from b import *", "b": "from c import f", "c": "import d\ndef f(): return d.X"}
    module, call = use_in("from a import f\nuse(f())", tmp_path, **files, d="X = 1")
    assert shown(values(module, call.args[0])) == "1"
    assert shown(values(module, call.args[0], "local")) == "?f()"


@pytest.mark.parametrize(
    ("source", "other", "expected"),
    [
        ("def f(x): use(x)", "from main import f\nf(1)", "1"),
        ("def f(x): use(x)", "from main import f\nf(1)\nhooks = [f]", "1 ..."),
        ("X = 1\ndef f(): use(X)", "import main", "1"),
        ("X = 1\ndef f(): use(X)", "import main\nsetattr(main, 'X', 2)", "1 ..."),
        ("class A:\n def f(self, x): use(x)\nA().f(1)", "", "1"),
        ("class A(dict):\n def f(self, x): use(x)\nA().f(1)", "", "1 ..."),
        ("from other import X\nuse(X[0])", "X = [1]", "1 ..."),
        ("X = 1\ndef f(): use(X)", "import main\nmain.X = 2", "1 ..."),
        ("def f(args): use(args.the_name)", f"import main\n{PARSER}", "1 option"),
    ],
)
def test_the_whole_program(tmp_path, source, other, expected):
    module, call = use_in(source, tmp_path, other=other)
    assert shown(values(module, call.args[0], "program")) == expected


def test_a_long_chain_ends_as_unknown():
    module, call = use_in("x = 1\n" + "x = x\n" * 2000 + "use(x)")
    assert not values(module, call.args[0]).is_complete


def test_rivals_give_their_values(tmp_path):
    source = "N = 1\ndef run():\n    use(N)\n"
    module, call = use_in(source, tmp_path, other="import main\nmain.N = 2\n")
    found = values(module, call.args[0], "program").with_rivals()
    assert [ast.unparse(value.node) for value in found] == ["1", "2"]


def test_the_reach_of_one_file_ends_at_an_import(tmp_path):
    source = "import other\ndef own(): return other.make()\nuse(own())\n"
    module, call = use_in(source, tmp_path, other="def make(): return 1\n")
    assert [value.of for value in values(module, call.args[0], "file")] == ["other.make"]
    assert shown(values(module, call.args[0])) == "1"
