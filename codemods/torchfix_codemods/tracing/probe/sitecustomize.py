"""Python runs this at its start, since `torchfix trace` puts the folder on `PYTHONPATH`.

The probe runs in the user's environment, so it needs only the standard library of Python 3.8.
This file is also run by any older Python that the command starts, down to 2.7.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_IS_TOO_OLD = sys.version_info < (3, 8)
if not _IS_TOO_OLD:
    import _torchfix_probe

sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
if not _IS_TOO_OLD:
    _torchfix_probe.start(_HERE)
elif os.access(os.environ.get("TORCHFIX_TRACE", ""), os.W_OK):
    with open(os.environ["TORCHFIX_TRACE"], "a") as _trace:
        _trace.write('{"kind": "old-python", "version": "' + sys.version.split()[0] + '"}\n')

# Gives way to the one that this hid. If there is none, `site` expects the ImportError.
_this = sys.modules.pop(__name__)  # Python 2 clears a module that nothing holds.
__import__(__name__)
