"""What a program can see of the probe, and what the probe sees all the same."""

from pathlib import Path

import pytest

from harness import FIXTURES, contents, torchfix, write
from traces import OLD_PYTHONS, PYTHON, committed, events, on_each_python, run, trace, upgrade

INTROSPECTION = """\
import builtins, contextlib, copy, dataclasses, inspect, pickle, subprocess, sys, traceback
import unittest, warnings
import torch

print([sys.intern(name) for name in dir(builtins)], [*vars(builtins)], {*map(type, vars(builtins))})
for function in (
    torch.optim.optimizer.Optimizer.__init__, torch.serialization._load, subprocess.Popen.__init__,
    subprocess.Popen, traceback.TracebackException, warnings._showwarnmsg,
    contextlib.suppress.__exit__, torch.__loader__.exec_module,
):
    print(inspect.getfullargspec(function), inspect.signature(function), function.__name__)


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    code: int


class Unsaveable:
    def __reduce__(self):
        raise Frozen(1)


class Mine(RuntimeError):
    def __init__(self, code):
        super().__init__("mine", code)


class Plain(TypeError):
    pass


for attempt in (
    lambda: torch.save(Unsaveable(), "a.pt"),
    lambda: torch.optim.SGD(),
    lambda: subprocess.Popen("true", colour=1),
    lambda: RuntimeError(keyword=1),
    lambda: inspect.signature(Plain),
    lambda: torch.argmax(1j),
):
    try:
        attempt()
    except Exception as error:
        print(repr(error), vars(error), error.__context__)
print(RuntimeError.__init__, TypeError("a").__init__.__name__, Mine(1).args, Plain(2).args)
print(pickle.loads(pickle.dumps(RuntimeError(3))).args, copy.copy(NotImplementedError(4)).args)
print(sys.getprofile(), sys.gettrace())
"""


@on_each_python
def test_a_program_that_looks_at_itself_sees_the_same(tmp_path, python):
    write(tmp_path, {"main.py": INTROSPECTION})
    plain, traced = run(tmp_path, python, "main.py"), trace(tmp_path, python, "main.py")
    assert "Frozen(code=1)" in plain.stdout and plain.returncode == 0
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)


HANDLERS = """\
import unittest, weakref
import torch

def deep(held=None):
    torch.argmax(1j)

def again():
    try:
        deep()
    except Exception:
        print("falling back")
        raise

def swallowed(classes=(RuntimeError, TypeError)):
    try:
        deep()
    except classes:
        pass

class Held:
    pass

try:
    swallowed()
    again()
except (RuntimeError, TypeError):
    pass
unittest.TestCase().assertRaises(Exception, deep)
held = weakref.ref(strong := Held())
try:
    deep(strong)
except Exception:
    del strong
print("freed", len([]) or held() is None)
"""


@on_each_python
@pytest.mark.parametrize("version", ["2.14.1", "2.15.0"])
def test_an_error_is_followed_as_far_as_it_goes(tmp_path, python, version):
    result = trace(
        write(tmp_path, {"main.py": HANDLERS}), python, "main.py", STAND_IN_VERSION=version
    )
    assert "freed True" in result.stdout
    stacks = {(*(p.line for p in event.stack),) for event in events(tmp_path, "changed-error")}
    assert stacks == {(5, 16), (5, 9), (5, 9, 25), (5,), (5, 31)}


@on_each_python
def test_a_profiler_keeps_its_place(tmp_path, python):
    main = "import sys, torch\nsys.setprofile(own := lambda *_: None)\ntry:\n    torch.argmax(1j)\n"
    main += "except TypeError:\n    print(sys.getprofile() is own)\n"
    assert trace(write(tmp_path, {"main.py": main}), python, "main.py").stdout == "True\n"
    assert [event.stack[0].line for event in events(tmp_path, "changed-error")] == [4]


@pytest.mark.parametrize("python", OLD_PYTHONS, ids=lambda path: Path(path).parts[-3])
@pytest.mark.parametrize("has_own", [False, True])
def test_an_old_python_runs_untraced(tmp_path, python, has_own):
    main = "import sys\nprint(sys.path)\nprint(getattr(sys.modules.get('sitecustomize'), 'A', 0))\n"
    own = {"own/sitecustomize.py": "print('ran')\nA = 1\n"} if has_own else {}
    committed(tmp_path, {"main.py": main, ".gitignore": "run.trace\n", **own})
    command, path = (python, "main.py"), [tmp_path / "own"]
    plain, traced = run(tmp_path, *command, path=path), trace(tmp_path, *command, path=path)
    assert (traced.returncode, traced.stdout) == (0, plain.stdout)
    assert plain.stdout.startswith("ran") == has_own
    why = f"Python {python.parts[-3]} ran untraced, since the probe needs 3.8 or later"
    assert traced.stderr == f"warning: run.trace: {why}\n"
    assert why in torchfix(tmp_path, "--trace", "run.trace").err
    assert why in upgrade(tmp_path, "--test", f"{python} main.py").stdout


@pytest.mark.parametrize("python", OLD_PYTHONS[:1])
def test_its_children_are_still_traced(tmp_path, python):
    start = f"import subprocess; subprocess.call([{PYTHON!r}, '-c', 'import torch'])"
    trace(tmp_path, python, "-c", start)
    assert events(tmp_path, "torch")


def test_a_script_is_part_of_the_project_and_an_environments_program_is_not(tmp_path):
    script = "#!/usr/bin/env python\nimport torch\ntorch.optim.SGD(eval('{1}'))\n"
    program = "import runpy\nrunpy.run_path('bin/train')\n"
    write(tmp_path, {"bin/train": script, "env/bin/runner": program})
    (tmp_path / "env/bin/python").symlink_to(PYTHON)
    trace(tmp_path, "env/bin/python", "env/bin/runner")
    (event,) = events(tmp_path, "optimizer-set")
    assert [str(place.path) for place in event.stack] == ["bin/train"]
    assert "bin/train:3:17: TOR504" in torchfix(tmp_path, "--trace", "run.trace").out


def test_a_trace_from_the_first_release_is_read(tmp_path):
    write(tmp_path, contents(FIXTURES / "traced/released"))
    result = torchfix(tmp_path, "--trace", "run.trace")
    assert "main.py:3:17: TOR504" in result.out and "main.py:6:8: TOR503" in result.out
    assert "warning" not in result.err
