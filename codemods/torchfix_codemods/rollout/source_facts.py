"""Code that is not at fault, but that a rollout has to know of."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal

from torchfix.api import Context, Module, Project
from torchfix_codemods.rollout.strict_warnings import in_conftest
from torchfix_codemods.rules.distributed._backends import Backend

Kind = Literal[
    "dcp-write", "dcp-read", "save", "load", "jagged", "ops", "group", "cpu-group", "collective"
]

_DCP = r"torch\.distributed\._?(shard\.)?checkpoint\.(\w+\.)?"
_LIGHTNING = r"(lightning|pytorch_lightning|lightning_fabric)\.(\w+\.)*"
_COLLECTIVES = "all_reduce|all_gather|all_to_all|barrier|broadcast|gather|reduce|scatter|i?send"
_CALLS: tuple[tuple[Kind, str], ...] = (
    ("dcp-write", _DCP + r"((async_)?save|_?save_state_dict|torch_save_to_dcp)"),
    ("dcp-write", _DCP + r"(FileSystem|Fsspec)Writer"),
    ("dcp-read", _DCP + r"(load|_?load_state_dict(_from_keys)?|dcp_to_torch_save)"),
    ("dcp-read", _DCP + r"((FileSystem|Fsspec)Reader|load_sharded_optimizer_state_dict)"),
    ("save", r"torch\.(serialization\.)?save"),
    ("load", r"torch\.(serialization\.)?load"),
    ("ops", r"torch\.ops\.\w+\.\w+(\.\w+)?"),
    ("group", r"torch\.distributed\.(\w+\.)?(init_process_group|init_device_mesh)"),
    ("group", rf"accelerate\.Accelerator|deepspeed\.init\w+|{_LIGHTNING}(Trainer|Fabric)"),
    (
        "collective",
        r"torch\.(\w+\.)+(DistributedDataParallel|FullyShardedDataParallel|fully_shard)",
    ),
    ("collective", rf"torch\.distributed\.(\w+\.)?({_COLLECTIVES})\w*"),
)
_LIBRARIES = (b"torch", b"accelerate", b"deepspeed", b"lightning")
# The last part of each of those calls but the `ops`, which may have any.
_LAST_PART = re.compile(
    rf"\w*(?:save|load|Writer|Reader)\w*|init\w+|Accelerator|Trainer|Fabric|\w+DataParallel"
    rf"|fully_shard|(?:{_COLLECTIVES})\w*"
)
_WORDS = rb"(?:ops|save|load|jagged|Accelerator|Trainer|Fabric)\b|[dD]istributed|deepspeed"


def may_have_facts(path: Path, source: bytes) -> bool:
    has_words = any(library in source for library in _LIBRARIES) and re.search(_WORDS, source)
    return bool(has_words) or path.name == "conftest.py"


def source_facts(top: Path, module: Module, context: Context) -> Iterator[tuple[int, Any]]:
    """Tests start their own groups and read their own files, so only their warnings count."""
    path = context.path
    if path.name == "conftest.py":
        yield from ((setting.line or 1, setting) for setting in in_conftest(path, module))
    if not (
        path.is_relative_to(top) and may_have_facts(path, module.text.encode(errors="replace"))
    ):
        return
    is_test = Project(top).is_test(path)
    if not is_test or "ops" in module.words:
        for kind, line, name in sorted(_uses(module), key=lambda use: use[1]):
            if kind == "ops" or not is_test:
                yield line, (kind, name)


@cache
def _kind(name: str) -> Kind | None:
    return next((kind for kind, pattern in _CALLS if re.fullmatch(pattern, name)), None)


def _uses(module: Module) -> Iterator[tuple[Kind, int, str]]:
    kinds: dict[ast.Call, Kind] = {}
    uses = module.uses_or_aliases(*filter(_LAST_PART.fullmatch, module.words))
    is_any = "ops" in module.words
    for call in module.tree.all(ast.Call) if is_any else filter(None, map(module.call_of, uses)):
        for name in sorted(filter(None, module.meanings(call.func))):
            kind = _kind(name)
            if kind and not _is_exempt(module, call, name):
                kinds[call] = kind
            elif kind == "group":
                kinds[call] = "cpu-group"
    for call, kind in kinds.items():
        holder = module.tree.parent(call)
        holder = module.tree.parent(holder) if isinstance(holder, ast.keyword) else holder
        # A writer that is given to a `save` is the same place.
        if not isinstance(holder, ast.Call) or kinds.get(holder) != kind:
            yield kind, call.lineno, module.code(call.func)
    for node in module.references("torch.jagged"):
        yield "jagged", node.lineno, "torch.jagged"


def _is_exempt(module: Module, call: ast.Call, name: str) -> bool:
    if name.endswith(".init_process_group"):
        return not Backend(module, call).may_be_nccl
    # Hugging Face's storage holds safetensors, which every release reads.
    return any("HuggingFaceStorage" in ast.unparse(module.value(k.value)) for k in call.keywords)
