"""However `--fix` is stopped, each file is wholly old or wholly new, and no value is lost."""

import os
import subprocess
import sys

import pytest

from harness import SET, SWITCH, contents, torchfix, write

FILES = {"a.py": SET, "launched.py": SWITCH, "alone.py": SWITCH, "run.sh": "python launched.py\n"}
HOMES = {"launched.py": "run.sh", "alone.py": "alone.py.env"}
WRITES = 5
# Stops the run at the nth call of one of the two steps of a write.
STOPPING = """
import os, signal, sys
from torchfix.cli.main import run

step, how, countdown = sys.argv[1], sys.argv[2], int(sys.argv[3])
real = getattr(os, step)

def stopping(*arguments):
    global countdown
    countdown -= 1
    if countdown == 0 and how == "ENOSPC":
        raise OSError(28, "No space left on device")
    if countdown == 0:
        signal.raise_signal(getattr(signal, how))
    real(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(os, step, stopping)
sys.exit(run(["--fix"]))
"""


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("nth", range(1, WRITES + 1))
@pytest.mark.parametrize(
    ("step", "how", "status"),
    [("replace", "SIGINT", 130), ("replace", "SIGKILL", -9), ("fsync", "ENOSPC", 2)],
)
def test_stopped_fix(tmp_path, step, how, status, nth):
    old = contents(write(tmp_path / "stopped", FILES))
    torchfix(write(tmp_path / "whole", FILES), "--fix")
    new = contents(tmp_path / "whole")

    command = [sys.executable, "-c", STOPPING, step, how, str(nth)]
    stopped = subprocess.run(command, cwd=tmp_path / "stopped", capture_output=True, text=True)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (status, False)

    def files():
        found = contents(tmp_path / "stopped")
        # Nothing can clean up after SIGKILL.
        return {n: data for n, data in found.items() if how != "SIGKILL" or not n.endswith(".tmp")}

    now = files()
    assert now != new
    assert all(data in (old.get(name), new[name]) for name, data in now.items())
    assert all(
        now[script] == old[script] or now[home] == new[home] for script, home in HOMES.items()
    )

    assert torchfix(tmp_path / "stopped", "--fix").status == 1  # Nothing loads alone.py.env.
    assert files() == new
