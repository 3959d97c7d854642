"""Builds an environment for each PyTorch release, once, and runs the proof suite.

Arguments are passed on to pytest.
"""

import os
import subprocess
import sys
from pathlib import Path

OLD, NEW, NEXT, ANCIENT = "2.14.1", "2.15.0", "2.16.0", "2.4.1"
RELEASES = (OLD, NEW, NEXT)

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_HOME = Path(os.environ.get("TORCHFIX_PROOF_HOME") or _CACHE / "torchfix-proof")
_PYTHON = "3.11"  # The one that all four releases support.


def python_for(release):
    """The interpreter of a finished environment, or None."""
    folder = _HOME / f"torch-{release}"
    return folder / "bin" / "python" if (folder / "finished").exists() else None


def build(release):
    folder = _HOME / f"torch-{release}"
    print(f"Installing torch {release} in {folder}", flush=True)
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--clear", "--python", _PYTHON, folder], check=True)
    packages = [f"torch=={release}", "numpy", "pytest"]
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", "--python", folder, *packages], check=True
    )
    (folder / "finished").touch()


def main():
    for release in (*RELEASES, ANCIENT):
        if not python_for(release):
            build(release)
    here = Path(__file__).parent
    named = any(Path(argument.partition("::")[0]).exists() for argument in sys.argv[1:])
    return subprocess.call(
        [sys.executable, "-m", "pytest", *([] if named else [here]), *sys.argv[1:]]
    )


if __name__ == "__main__":
    sys.exit(main())
