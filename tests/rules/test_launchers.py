import os
import subprocess

import pytest

from harness import SWITCH, contents, git, torchfix, write

SETTING = "TORCH_DIST_USE_NCCL2=0 "


def fix(directory, launcher, *arguments, name="run.sh"):
    write(directory, {"train.py": SWITCH, name: launcher})
    return torchfix(directory, "--fix", *arguments)


@pytest.mark.parametrize(
    "launcher",
    [
        "@python train.py",
        "@torchrun --module train\n",
        "@python -m torch.distributed.run train.py\n",
        "@python train.py\r\n@python ./train.py\r\n",
        "\ufeff@python train.py  # é\n",
        "echo é; @exec torchrun \\\n  --nnodes 2 \\\n  train.py > log 2>&1 &\n",
        'for i in 1 2; do @A="$i b" "$PYTHON" "$ROOT/train.py"; done\n',
        '@srun -N "$(nproc | tr -d " ")" python "$(dirname "$0")/train.py"\n',
        "case $1 in\n  go) @accelerate launch train.py ;;\nesac\n",
        "cat <<EOF\nit's text\nEOF\n( @./train.py )\n",
        "@srun --export=ALL,A=1 python train.py\n",
        "N=$((1 << 2))\n@python train.py\n",
        "echo $'it\\'s'\n@python train.py\n",
        'LOSS="$(@python train.py | tail -n 1)"\n',
        "diff a <(@python train.py)\n",
        "go() { @python train.py; }\n[[ $1 =~ ^(a|b)$ ]] && go\n",
        "@python > log train.py\n",
        "a | b | c\n@python train.py > log\n",
    ],
)
def test_setting_goes_before_the_one_command(tmp_path, launcher):
    assert fix(tmp_path, launcher.replace("@", "")).status == 0
    assert (tmp_path / "run.sh").read_bytes().decode() == launcher.replace("@", SETTING)
    assert "environ" not in (tmp_path / "train.py").read_text()


@pytest.mark.parametrize(
    "launcher",
    [
        'CMD="python train.py"\n$CMD\n',
        "SCRIPT=train.py\npython $SCRIPT\n",
        "ARGS=(\n  train.py\n)\npython ${ARGS[@]}\n",
        "bash -c 'python train.py'\n",
        "for script in train.py b.py; do python $script; done\n",
        "python $(ls train.py)\n",
        "sbatch <<EOF\npython train.py\nEOF\n",
        'echo "python train.py" | sbatch\n',
        "docker run image python train.py\n",
        "srun singularity exec image python train.py\n",
        "mpirun -np 2 python train.py\n",
        "python ${1:-train.py}\n",
        "python -m some_tool train.py\n",
        "#!/bin/tcsh\npython train.py\n",
        "#PBS -S /bin/csh\npython train.py\n",
        "#SBATCH --export=NONE\nsrun python train.py\n",
        "TORCH_DIST_USE_NCCL2=1 python train.py\n",
        "env TORCH_DIST_USE_NCCL2=1 python train.py\n",
        'echo "' + "$(a) " * 60 + "\npython train.py\n",
        "echo 'unclosed\npython train.py\n",
    ],
)
def test_launcher_that_a_prefix_may_not_reach_is_named(tmp_path, launcher):
    result = fix(tmp_path, launcher)
    assert "Not fixed: run.sh:" in result.out
    assert contents(tmp_path) == {"run.sh": launcher.encode(), "train.py": SWITCH.encode()}


@pytest.mark.parametrize(
    "launcher",
    [
        "# python train.py\n",
        "python pretrain.py\n",
        "cp train.py x\n",
        "python -m flake8 train.py\n",
    ],
)
def test_mere_mention_is_no_launcher(tmp_path, launcher):
    result = fix(tmp_path, launcher)
    assert "add `. ./train.py.env`" in result.err
    assert (tmp_path / "run.sh").read_text() == launcher
    assert (tmp_path / "train.py.env").read_text() == "export TORCH_DIST_USE_NCCL2=0\n"


@pytest.mark.parametrize(
    ("read", "safe"),
    [
        ("os.getenv(@) == '0'", True),
        ("int(os.environ.get(@, '1'))", True),
        ("print(@ in os.environ)", True),
        ("os.environ.pop(@)", False),
        ("int(os.getenv(@))", False),
        ("[os.environ[key] for key in [@]]", False),
        ("assert @ in os.environ", False),
    ],
)
def test_read_that_needs_the_value_makes_the_move_unsafe(tmp_path, read, safe):
    script = SWITCH + read.replace("@", "'TORCH_DIST_USE_NCCL2'")
    write(tmp_path, {"train.py": script, "run.sh": "python train.py\n"})
    said = torchfix(tmp_path).out
    assert ("[*]" in said, "--unsafe-fixes" in said) == (safe, not safe)


def test_excluded_launcher_is_not_edited(tmp_path):
    assert "which is excluded" in fix(tmp_path, "python train.py\n", "--exclude", "*.sh").out
    assert (tmp_path / "train.py").read_text() == SWITCH


def test_launcher_name_stays_text_in_the_comment(tmp_path):
    fix(tmp_path, "python train.py\n", name="a\nimport evil.sh")
    assert (tmp_path / "train.py").read_text() == "# TORCH_DIST_USE_NCCL2=0 moved to the launcher\n"


@pytest.mark.parametrize(("outside", "seen"), [(None, "0"), ("1", "1")])
def test_setdefault_stays_a_default_for_that_command_only(tmp_path, outside, seen):
    script = (
        '#!/usr/bin/env python3\nimport os\nos.environ.setdefault("TORCH_DIST_USE_NCCL2", "0")\n'
        'print(os.environ.get("TORCH_DIST_USE_NCCL2"))\n'
    )
    write(
        tmp_path, {"t.py": script, "run": '#!/bin/sh\npython3 t.py\necho "$TORCH_DIST_USE_NCCL2"\n'}
    )
    assert torchfix(tmp_path, "--fix").status == 0
    environment = os.environ | ({"TORCH_DIST_USE_NCCL2": outside} if outside else {})
    output = subprocess.check_output(["sh", "run"], cwd=tmp_path, env=environment, text=True)
    assert output == f"{seen}\n{outside or ''}\n"


def test_launcher_that_has_a_fix_of_its_own(tmp_path):
    files = {"train.py": SWITCH, "run.sh": "pip install torch==2.1 && python train.py\n"}
    fixed, patched = write(tmp_path / "fixed", files), write(tmp_path / "patched", files)
    assert torchfix(fixed, "--fix", "--unsafe-fixes").status == 0
    git(patched, "apply", stdin=torchfix(patched, "--diff", "--unsafe-fixes").raw)
    expected = "pip install torch==2.15.0 && TORCH_DIST_USE_NCCL2=0 python train.py\n"
    assert (fixed / "run.sh").read_text() == (patched / "run.sh").read_text() == expected
