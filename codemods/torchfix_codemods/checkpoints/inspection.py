"""What a checkpoint holds, and what each release does with it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix_codemods.checkpoints import allowlist, recipes
from torchfix_codemods.checkpoints.allowlist import ALLOWED, RELEASES, is_allowed
from torchfix_codemods.checkpoints.dangers import runs_code
from torchfix_codemods.checkpoints.formats import Contents, Format, read
from torchfix_codemods.checkpoints.pickles import Global, Pickle
from torchfix_codemods.releases.table import reaches

# The class, since files from 2.4 do not name `_rebuild_njt`.
_JAGGED = "torch.nested._internal.nested_tensor.NestedTensor"
_STRIDED = "torch._utils._rebuild_nested_tensor"
NESTED = {_JAGGED, _STRIDED, "torch.nested._internal.nested_tensor._rebuild_njt"}
_LOADERS: dict[Format, str] = {
    "dcp": "torch.distributed.checkpoint.load",
    "safetensors": "safetensors.torch.load_file",
    "torchscript": "torch.jit.load",
}
_OWN_NAMES: dict[Format, tuple[str, ...]] = {
    "dcp": (
        "torch.distributed.checkpoint.metadata.",
        "torch.distributed.checkpoint.filesystem._StorageInfo",
    ),
    "torchscript": ("__torch__.", "torch.jit._pickle."),
}
_TAKE_ITEMS = {"collections.Counter", "collections.OrderedDict"}
_TENSOR_PROPERTIES_IN_2_14 = 5
_RESAVE = "if you trust it, load it once with weights_only=False and save it again"


class Verdict(NamedTuple):
    status: Literal["loads", "needs-allowlist", "refused"]
    reason: str | None = None


class Inspection(NamedTuple):
    format: Format
    loader: str
    nested_tensors: list[str]
    runs_code: list[str]
    unreviewed: list[str]
    verdicts: dict[str, Verdict]
    # Together, these serve every release whose verdict is "needs-allowlist".
    imports: list[str]
    allowlist: list[str]
    recipe: str | None
    notes: list[str]

    def on(self, target: str) -> Verdict:
        """The releases before the first that has a verdict count as that one."""
        return self.verdicts.get(target) or self.verdicts[RELEASES[0]]

    def holds(self) -> list[str]:
        found = [f"{kind} nested tensors" for kind in self.nested_tensors]
        if self.runs_code:
            found.append("RUNS CODE")
        return found + ([f"{len(self.unreviewed)} unreviewed"] if self.unreviewed else [])

    def details(self) -> Iterator[tuple[str, str]]:
        """Lines for a reader, each with its tone."""
        if self.runs_code:
            yield f"Runs code: {', '.join(self.runs_code)}", "danger"
        if self.unreviewed:
            yield f"Unreviewed: {', '.join(self.unreviewed)}", "caution"
        for reason in dict.fromkeys(v.reason for v in self.verdicts.values() if v.reason):
            releases = (name for name, verdict in self.verdicts.items() if verdict.reason == reason)
            yield f"Refused by {', '.join(releases)}: {reason}.", "plain"
        yield from ((f"Note: {note}.", "plain") for note in self.notes)
        if self.recipe:
            caution = "If you trust the unreviewed names, run" if self.unreviewed else "Run"
            yield f"{caution} this before the load:", "plain"
            yield from ((f"    {line}", "code") for line in self.recipe.splitlines())


def inspect(path: Path) -> Inspection:
    """Raises `Unreadable`."""
    return judge(read(path), path.suffix)


def judge(contents: Contents, suffix: str = "") -> Inspection:
    names = recipes.needed_names(contents.pickles)
    verdicts = {release: _verdict(contents, names, release) for release in RELEASES}
    helped = [release for release in RELEASES if verdicts[release].status == "needs-allowlist"]
    missing = [name for name in names if not all(is_allowed(str(name), r) for r in helped)]
    imports = sorted(set(filter(None, map(recipes.importing_allows, missing))))
    entries = sorted(name for name in missing if not recipes.importing_allows(name))

    spelled = set(map(str, names))
    notes = [*contents.notes, *_format_notes(suffix, contents.format, spelled)]
    if "torch.distributed.tensor" in imports:
        notes.append("it holds DTensors, which load once their module is imported")
    if any(name.module == "__main__" for name in entries):
        notes.append("the script that loads it must first define or import the __main__ names")
    if helped:
        notes += [
            f"the class of what {name} returns is not in the file, and may need an entry too"
            for name in sorted(set(recipes.factories(contents.pickles)))
        ]
    unknown = [name for name in sorted(names) if not _is_known(name, contents.format)]
    return Inspection(
        format=contents.format,
        loader=_LOADERS.get(contents.format, "torch.load"),
        nested_tensors=[k for k, n in (("jagged", _JAGGED), ("strided", _STRIDED)) if n in spelled],
        runs_code=[str(name) for name in sorted(names) if runs_code(name)],
        unreviewed=[str(name) for name in unknown if not runs_code(name)],
        verdicts=verdicts,
        imports=imports,
        allowlist=list(map(str, entries)),
        recipe=recipes.recipe(imports, entries) if helped else None,
        notes=notes,
    )


def _format_notes(suffix: str, kind: Format, spelled: set[str]) -> Iterator[str]:
    if kind == "torchscript":
        yield "it holds TorchScript code, which is not inspected; a plain torch.load refuses it"
    if kind == "safetensors" and suffix != ".safetensors":
        yield "torch.load reads this format only from a file named *.safetensors"
    if kind == "legacy" and _STRIDED in spelled:
        yield "nested tensors in the old format load only some of the time"


def _is_known(name: Global, kind: Format) -> bool:
    """Whether it is PyTorch's own, and PyTorch vouches for it or did so until 2.15."""
    text = str(name)
    if text in ALLOWED[RELEASES[-1]] or text in NESTED or recipes.importing_allows(name):
        return True
    # DCP records the folder that it was saved to.
    is_dcp_path = kind == "dcp" and name.module.startswith("pathlib") and name.name.endswith("Path")
    return is_dcp_path or ("." not in name.name and text.startswith(_OWN_NAMES.get(kind, ())))


def _verdict(contents: Contents, names: list[Global], release: str) -> Verdict:
    reason = _format_refusal(contents, release) or _missing_feature(contents, names, release)
    if reason or contents.format in _LOADERS:
        return Verdict("refused", reason) if reason else Verdict("loads")
    missing = [name for name in names if not is_allowed(str(name), release)]
    refusals = (_pickle_refusal(pickle, release) for pickle in contents.pickles)
    if reason := _name_refusal(missing, release) or next(filter(None, refusals), None):
        return Verdict("refused", reason)
    return Verdict("needs-allowlist" if missing else "loads")


def _format_refusal(contents: Contents, release: str) -> str | None:
    if contents.format == "pickle":
        return "it is a plain pickle, which torch.save did not write"
    if contents.format == "tar" or (contents.format == "legacy" and reaches(release, since="2.16")):
        return f"it is not in the zip format; {_RESAVE}"
    if contents.format == "torchscript" and reaches(release, since="2.16"):
        return "TorchScript was removed; export the model again with torch.export"
    return None


def _missing_feature(contents: Contents, names: list[Global], release: str) -> str | None:
    """Whether a later release wrote something that this one does not know."""
    spelled = set(map(str, names))
    for name, since in allowlist.NEW_NAMES.items():
        if name in spelled and not reaches(release, since):
            return f"{name} is new in {since}"
    if reaches(release, since="2.15"):
        return None
    for pickle in contents.pickles:
        marks = {"_dynamo_dynamic_indices", "_dynamo_dynamic_range"} & pickle.keys
        if _JAGGED in spelled and marks == {"_dynamo_dynamic_indices"}:
            return "2.15 or later wrote its jagged tensors; upgrade the reader first"
        states = (m.state for m in pickle.given_state if m.callee.name == "TensorProperties")
        if any(
            type(state) is tuple and len(state) > _TENSOR_PROPERTIES_IN_2_14 for state in states
        ):
            return "2.15 or later wrote it; upgrade the reader first"
    return None


def _name_refusal(missing: list[Global], release: str) -> str | None:
    for name in missing:
        if runs_code(name):
            return f"{name} can run code, so it must not be allowed; {_RESAVE} as plain tensors"
    for name in missing:
        if (since := allowlist.BLOCKED_MODULES.get(name.module)) and reaches(release, since):
            return f"nothing from {name.module} can be allowed; {_RESAVE} without it"
        if not recipes.can_be_imported(name):
            return f"{name} is not a name that can be imported; {_RESAVE} without it"
    return None


def _pickle_refusal(pickle: Pickle, release: str) -> str | None:
    if unknown := pickle.opcodes - allowlist.OPCODES:
        if pickle.protocol == 2:
            return f"a restricted load cannot read a {min(unknown)} value; {_RESAVE} without it"
        return f"a restricted load reads only pickle protocol 2; {_RESAVE} with pickle_protocol=2"
    if any(type(p) is not tuple or p[:1] != ("storage",) for p in pickle.persistent_ids):
        return f"it holds the source code of its modules; {_RESAVE} as a state dict"
    for name in sorted(pickle.appended_to):
        # 2.14 fills an allowed subclass of list. A deque is the usual thing that is not one.
        if reaches(release, since="2.15") or str(name) == "collections.deque":
            return f"a restricted load cannot fill a {name}; {_RESAVE} with a plain list"
    for name in sorted(pickle.given_items):
        if str(name) not in _TAKE_ITEMS:
            return f"a restricted load cannot fill a {name}; {_RESAVE} with a plain dict"
    return None
