"""Running the command that the user names, which is the only way in which their code runs."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, NoReturn

import psutil

from torchfix.model.errors import UsageError

_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU")
_GRACE = 3  # Seconds in which the tests may clean up after a signal.
_POLL = 0.02  # Seconds.
_HIGH_DESCRIPTOR = 100  # Above those that programs and shell scripts choose by number.


def become(
    command: Sequence[str], variables: Mapping[str, str], afterwards: Callable[[], None]
) -> NoReturn:
    """The command takes over this process, so its signals and its status need no passing on."""
    environment = {**os.environ, **variables}
    try:
        if sys.platform == "win32":  # There, `exec` starts another process and does not wait.
            with _handling({signal.SIGINT: lambda *_: None}):
                status = subprocess.call(command, env=environment)
            afterwards()
            sys.exit(status)
        # Python ignores these two for itself, and the command would inherit that.
        defaults = dict.fromkeys((signal.SIGPIPE, signal.SIGXFSZ), signal.SIG_DFL)
        with _last_will(lambda _: afterwards()) as will, _handling(defaults):
            will.write(b"started")
            try:
                os.execvpe(command[0], [*command], environment)
            finally:
                will.truncate(0)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "its name is empty")
        raise UsageError(f"cannot run {command[0]}: {cause}") from error


def run_in_shell(command: str, variables: Mapping[str, str]) -> int:
    """With its output on standard error. However this process ends, all of the command's do."""
    environment = {**os.environ, **variables}
    options: dict[str, Any] = {"env": environment, "stdin": subprocess.DEVNULL, "stdout": 2}
    if sys.platform == "win32":
        return subprocess.call(command, shell=True, **options)
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        _signal_session(process.pid, number)

    def suspend(*_: object) -> None:
        _signal_session(process.pid, signal.SIGSTOP)  # A group with no terminal ignores SIGTSTP.
        signal.raise_signal(signal.SIGSTOP)
        _signal_session(process.pid, signal.SIGCONT)

    handlers = {getattr(signal, name): pass_on for name in _ENDINGS} | {signal.SIGTSTP: suspend}
    heeded = {n: each for n, each in handlers.items() if signal.getsignal(n) != signal.SIG_IGN}
    with _last_will(lambda session: _end_session(int(session), signal.SIGTERM)) as will:
        # In a session of its own, since a signal to the shell alone would leave its children.
        process = subprocess.Popen(command, shell=True, start_new_session=True, **options)
        will.write(b"%d" % process.pid)
        with _handling(heeded):
            while process.poll() is None and not received:
                time.sleep(_POLL)
            if received:
                _end_session(process.pid, 0, reap=process.poll)
        status = process.wait()
        will.truncate(0)
    if received:
        signal.raise_signal(received[0])
    return status if status >= 0 else 128 - status


def _signal_session(session: int, number: int) -> bool:
    """Whether it has a process. `timeout` and job control make further groups in it."""
    groups = set()
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if pid and os.getsid(pid) == session:
                groups.add(os.getpgid(pid))
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
    return bool(groups)


def _end_session(session: int, first: int, reap: Callable[[], object] = lambda: None) -> None:
    """SIGKILL comes last, so that a launcher can end the workers that it put in other sessions."""
    _signal_session(session, first)
    deadline = time.monotonic() + _GRACE
    while _signal_session(session, 0):
        if time.monotonic() > deadline:
            _signal_session(session, signal.SIGKILL)
            return
        time.sleep(_POLL)
        reap()


@contextlib.contextmanager
def _last_will(act: Callable[[bytes], None]) -> Iterator[IO[bytes]]:
    """A file. When the block or this process ends, even by SIGKILL, `act` gets any text in it.

    Another process waits for this one's lock on the file, which lasts through `exec` and passes
    to no child. It is in no group or session of ours, and no child that `wait` would find.
    """
    import fcntl

    with tempfile.TemporaryFile() as file:
        descriptor = fcntl.fcntl(file, fcntl.F_DUPFD, _HIGH_DESCRIPTOR)
    with open(descriptor, "r+b", buffering=0) as will:
        fcntl.lockf(will, fcntl.LOCK_EX)
        if not (go_between := os.fork()):
            try:
                os.setsid()
                if not os.fork():
                    os.closerange(0, 2)
                    fcntl.lockf(will, fcntl.LOCK_EX)
                    if text := os.pread(descriptor, 100, 0):
                        act(text)
            finally:
                os._exit(0)
        with contextlib.suppress(ChildProcessError):  # Whoever started us may ignore SIGCHLD.
            os.waitpid(go_between, 0)
        yield will


@contextlib.contextmanager
def _handling(handlers: Mapping[signal.Signals, Any]) -> Iterator[None]:
    usual = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
