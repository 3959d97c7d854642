"""Signals to `trace` and `upgrade`. Each goes to a process that the test started."""

import contextlib
import os
import select
import signal
import subprocess
import time

import pytest

from harness import SET, SET_FIXED, write
from traces import MAIN, PYTHON, TORCHFIX, committed, environment, run, trace

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

TRACE = [*TORCHFIX, "trace", "--out", "run.trace", "--"]
NAMES = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH"]
# The wake-up pipe gets a byte for each delivery, where a handler may run once for two.
COUNTING = f"""\
import os, signal, sys, time, torch
read, write = os.pipe()
os.set_blocking(write, False)
signal.set_wakeup_fd(write)
for name in {NAMES}:
    signal.signal(getattr(signal, name), lambda *_: None)
print("ready", flush=True)
got = os.read(read, 1)
time.sleep(0.2)
os.write(write, b"\\0")
print("got", *got, *os.read(read, 99)[:-1])
sys.exit(7)
"""


@contextlib.contextmanager
def started(directory, *command):
    """In a group of its own, once it has said that it is ready."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    # A suite that is started in the background ignores it, and would pass that on.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=directory, env=environment(), **options) as process:
        try:
            assert b"ready\n" in process.stdout
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("send", ["kill", "killpg"])
@pytest.mark.parametrize("name", NAMES)
def test_each_signal_reaches_a_traced_command_once(tmp_path, name, send):
    with started(write(tmp_path, {"main.py": COUNTING}), *TRACE, PYTHON, "main.py") as process:
        getattr(os, send)(process.pid, number := getattr(signal, name))
        assert process.communicate(timeout=30)[0] == b"got %d\n" % number
    assert process.returncode == 7


def test_ctrl_c_at_a_terminal_comes_once(tmp_path):
    keyboard, terminal = os.openpty()
    login = "import os, sys; os.close(os.open(os.ttyname(0), os.O_RDWR)); "
    login += "os.execv(sys.argv[1], sys.argv[1:])"
    command = [PYTHON, "-c", login, *TRACE, PYTHON, "main.py"]
    options = {"cwd": write(tmp_path, {"main.py": COUNTING}), "env": environment()}
    options |= {"stdin": terminal, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        process.stdout.readline()
        os.write(keyboard, b"\x03")
        assert process.communicate(timeout=30)[0] == b"got 2\n"
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    "script",
    [
        "exit 3",
        "kill -USR1 $$",
        "kill -INT $$",
        "kill -PIPE $$; echo survived",
        "trap '' TERM HUP; exec \"$@\" sh -c 'kill -TERM $$; kill -HUP $$; echo survived'",
    ],
)
def test_the_status_and_the_ignored_signals_are_as_untraced(tmp_path, script):
    plain = run(tmp_path, "sh", "-c", script, "sh")
    if "$@" in script:
        traced = run(tmp_path, "sh", "-c", script, "sh", *TRACE)
    else:
        traced = trace(tmp_path, "sh", "-c", script)
    assert (traced.returncode, traced.stdout) == (plain.returncode, plain.stdout)


def test_the_command_has_no_child_of_ours_to_wait_for(tmp_path):
    waiting = "import os; os.waitpid(-1, os.WNOHANG)"
    assert "ChildProcessError" in trace(tmp_path, PYTHON, "-c", waiting).stderr


def test_a_daemon_of_the_command_keeps_nothing_of_ours_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    result = trace(tmp_path, "sh", "-c", "cat pipe >/dev/null 2>&1 &")
    (tmp_path / "pipe").write_text("")
    assert "was seen to import torch" in result.stderr


SLEEPING = "import time\nprint('ready', flush=True)\ntime.sleep(60)\n"
APART = "import os\nos.setpgrp()  # As `timeout` does.\n" + SLEEPING
DEAF = "import signal\nfor n in (2, 15):\n    signal.signal(n, signal.SIG_IGN)\n" + SLEEPING


@pytest.mark.parametrize(
    ("send", "name", "main", "status"),
    [
        ("kill", "SIGTERM", SLEEPING, 143),
        ("kill", "SIGTERM", DEAF, 143),
        ("killpg", "SIGINT", SLEEPING, 130),
        ("killpg", "SIGINT", DEAF, 130),
        ("kill", "SIGTERM", APART, 143),
        ("killpg", "SIGKILL", APART, None),
        ("killpg", "SIGUSR1", SLEEPING, None),
        ("killpg", "SIGKILL", SLEEPING, None),
        ("killpg", "SIGKILL", DEAF, None),
        ("kill", "SIGKILL", SLEEPING, None),
    ],
    ids=lambda value: {SLEEPING: "sleeping", DEAF: "deaf", APART: "apart"}.get(value),
)
def test_no_test_outlives_an_upgrade(tmp_path, send, name, main, status):
    committed(tmp_path, {"a.py": SET, "main.py": main})
    with started(tmp_path, *TORCHFIX, "upgrade", "--test", f"{MAIN}; echo next") as process:
        getattr(os, send)(process.pid, number := getattr(signal, name))
        output, _ = process.communicate(timeout=30)  # Until all that share the pipe have ended.
    assert process.returncode == (status or -number) and b"next" not in output
    assert (tmp_path / "a.py").read_text() == SET_FIXED
    assert sorted(os.listdir(tmp_path)) == [".git", "a.py", "main.py"]


def test_a_launcher_gets_the_chance_to_end_its_workers(tmp_path):
    main = "import signal, sys\nsignal.signal(15, lambda *_: sys.exit('cleaned up'))\n" + SLEEPING
    committed(tmp_path, {"main.py": main})
    with started(tmp_path, *TORCHFIX, "upgrade", "--test", MAIN) as process:
        os.killpg(process.pid, signal.SIGKILL)
        assert b"cleaned up" in process.communicate(timeout=30)[0]


def test_ctrl_z_stops_the_tests_too(tmp_path):
    main = "import time\nwhile True:\n    print('ready', flush=True)\n    time.sleep(0.02)\n"
    committed(tmp_path, {"main.py": main})
    with started(tmp_path, *TORCHFIX, "upgrade", "--test", MAIN) as process:
        process.send_signal(signal.SIGTSTP)
        os.waitpid(process.pid, os.WUNTRACED)
        time.sleep(0.2)
        while select.select([process.stdout], [], [], 0)[0]:
            os.read(process.stdout.fileno(), 1 << 16)
        assert not select.select([process.stdout], [], [], 0.3)[0]
        process.send_signal(signal.SIGCONT)
        assert select.select([process.stdout], [], [], 30)[0]
