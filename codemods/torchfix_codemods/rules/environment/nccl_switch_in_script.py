"""`TORCH_DIST_USE_NCCL2=0` rolls PyTorch 2.15 back to the old NCCL backend. It is read once, when
NCCL is first used, and must be the same on every rank, so it belongs in the launcher. PyTorch 2.16
ignores it.

Deleting a working assignment would silently switch the backend, so the value is moved, never
dropped. It is set for the one command in each shell or Slurm launcher that names the script:

```sh
TORCH_DIST_USE_NCCL2=0 torchrun --nproc-per-node 8 train.py
```

A `setdefault` stays a default: `TORCH_DIST_USE_NCCL2="${TORCH_DIST_USE_NCCL2-0}"`. A comment with
the value stays where the assignment was. A job that is started by hand, or from outside the
project, needs the variable too.

If nothing in the project starts the script, the value is exported in `<script>.env` beside it, such
as `train.py.env`, or in `train.nccl.sh` if git ignores that name. **Nothing loads that file** until
you add the line that the warning gives, and a finding stays until then.

It covers item assignment, `setdefault`, `update`, `|=` and `os.putenv`.

### Unsafe fixes

- The assignment has no effect today, so moving it starts the rollback: it comes after the group
  is created, or it uses `os.putenv`, which does not change the `os.environ` that PyTorch reads.
- A file of the program also reads the variable in a way that may raise when it is unset, such as
  `os.environ[...]` or `int(os.getenv(...))`. If it moves to a file that nothing loads, any read
  counts.
- Another file of the program sets it, or code that may run first changes variables that it does
  not spell out, as `os.environ.update(config)` does. The launcher's value would lose to those.
- The script has a symbolic link, or its sub-project runs a file whose name it works out, as with
  `python "$1"`, `[sys.executable, path]` or `import_module(name)`.
- A test that mentions NCCL or `distributed` imports the script, and so would run without the value.

### Reported, not fixed

- Conditional and computed values, a key held in a variable, and a mapping that is applied later.
- Values other than `"0"` and `"1"`, such as `"false"`, which do nothing.
- A function that is also handed to something else to run, such as Ray.
- Modules that other modules import, a `__main__.py`, and input from stdin.
- A script that something other than a shell command may start: a Dockerfile, a Makefile, a CI,
  Compose or Kubernetes file, an entry point, a notebook or another program. Any mention outside
  prose and comments counts, and so does a name that is put together, such as `train_$size.py`.
- No launcher, if git would ignore the new file under both names.
- A launcher in which a prefix is not known to reach the script. It does reach it through `python`,
  `torchrun` and `accelerate`, after `srun`, `exec`, `nohup`, `timeout`, `uv run` and the like. It
  may not through a shell function, a here-document, `env -i`, `ssh`, `docker`, `mpirun`,
  `deepspeed` or a limited `--export`, or in a copy of the script.

### Left alone

- Reads, `monkeypatch.setenv`, and an `env` mapping for a child process.
- Everything under `--target 2.16`, where TOR518 deletes the setting instead.
"""

from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Unprovable
from torchfix_codemods.releases.variables import NCCL_SWITCH
from torchfix_codemods.rules.environment._writes import writes

_MESSAGE = f"PyTorch 2.15 needs the same `{NCCL_SWITCH}` on every rank"


def check(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.environment._moving import move

    found = list(writes(module, NCCL_SWITCH))
    for write in found:
        try:
            yield Report(write.node, _MESSAGE, move(module, context, write, alone=len(found) == 1))
        except Unprovable as reason:
            yield Report(write.node, _MESSAGE, NoFix(str(reason)))


rule = Rule(
    "TOR505",
    "nccl-switch-in-script",
    __doc__,
    (NCCL_SWITCH,),
    check,
    since="2.15",
    until="2.16",
    severity="warns",
)
