"""An import whose last use is fixed stays if another file still takes the name."""

import pytest

from harness import torchfix, write

IMPORT = "from torch.cuda.amp import autocast\n"
UTILS = f"import torch\n{IMPORT}\nblock = autocast(enabled=False)\n"


@pytest.mark.parametrize(
    ("train", "stays"),
    [
        ("from utils import autocast\n", True),
        ("from utils import *\nautocast()\n", True),
        ("from common import *\nautocast()\n", True),
        ("from common import autocast as cast\n", True),
        ("import utils\nutils.autocast()\n", True),
        ("from utils import block\n", False),
        ("from utils import *\ntorch.autocast('cpu')\n", False),
        ("from utils import *\nfrom torch.amp import autocast\nautocast('cpu')\n", False),
    ],
)
def test_import_that_others_take(tmp_path, train, stays):
    files = {"utils.py": UTILS, "common.py": "from utils import *\n", "train.py": train}
    result = torchfix(write(tmp_path, files), "--fix", "utils.py")
    fixed = (tmp_path / "utils.py").read_text()
    assert 'torch.amp.autocast("cuda", enabled=False' in fixed
    assert (IMPORT in fixed, "TOR103" in result.out) == (stays, stays)
