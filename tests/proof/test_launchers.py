import pytest

from harness import torchfix, write
from proof.run import NEW, NEXT, OLD, RELEASES
from proof.torches import PROGRAMS, before_and_after, shell

pytestmark = pytest.mark.proves("TOR505")

SCRIPT = """\
import os
{setting}
import fake_gpus
import torch.distributed as dist

fake_gpus.install()
dist.init_process_group("nccl", device_id=None)
print(fake_gpus.state["backend"])
"""
ASSIGNMENT = 'os.environ["TORCH_DIST_USE_NCCL2"] = "0"'
OLD_BACKEND, NEW_BACKEND = "ProcessGroupNCCL", "ProcessGroupNCCL2"
ROLLED_BACK = {OLD: OLD_BACKEND, NEW: OLD_BACKEND, NEXT: NEW_BACKEND}  # 2.16 ignores the value.


def backend(release, command, directory, **environment):
    return shell(release, command, directory, PYTHONPATH=str(PROGRAMS), **environment).strip()


def test_value_reaches_the_process_through_its_launcher(tmp_path):
    files = {"train.py": SCRIPT.format(setting=ASSIGNMENT), "run.sh": "python train.py\n"}
    before, after = before_and_after(tmp_path, files)
    # The original does not fail on 2.15. The danger is a fix that only deletes the line.
    for folder in (before, after):
        assert {r: backend(r, "sh run.sh", folder) for r in RELEASES} == ROLLED_BACK
    assert backend(NEW, "python train.py", after) == NEW_BACKEND


def test_default_in_an_env_file(tmp_path):
    setting = 'os.environ.setdefault("TORCH_DIST_USE_NCCL2", "0")'
    before, after = before_and_after(tmp_path, {"train.py": SCRIPT.format(setting=setting)})
    sourced = ". ./train.py.env; python train.py"
    assert backend(NEW, "python train.py", before) == backend(NEW, sourced, after) == OLD_BACKEND
    assert backend(NEW, sourced, after, TORCH_DIST_USE_NCCL2="1") == NEW_BACKEND


def test_an_image_that_starts_it_too_keeps_the_old_backend(tmp_path):
    files = {
        "train.py": SCRIPT.format(setting=ASSIGNMENT),
        "run.sh": "python train.py\n",
        "Dockerfile": 'CMD ["python", "train.py"]\n',
    }
    torchfix(write(tmp_path, files), "--fix", "--unsafe-fixes")
    assert {backend(NEW, start, tmp_path) for start in ("sh run.sh", "python train.py")} == {
        OLD_BACKEND
    }


def test_moving_a_putenv_changes_the_backend_so_it_is_unsafe(tmp_path):
    setting = 'os.putenv("TORCH_DIST_USE_NCCL2", "0")'
    files = {"train.py": SCRIPT.format(setting=setting), "run.sh": "python train.py\n"}
    folders = before_and_after(tmp_path, files, "--unsafe-fixes")
    assert [backend(NEW, "sh run.sh", folder) for folder in folders] == [NEW_BACKEND, OLD_BACKEND]
