"""A file that was inspected, judged by the classes that the project defines."""

from pathlib import Path

from torchfix_codemods.checkpoints.contents import Checkpoint, DeadEnd, Location, Needed
from torchfix_codemods.checkpoints.inspection import NESTED, Inspection
from torchfix_codemods.checkpoints.safe_names import DTENSOR, entry_for
from torchfix_codemods.checkpoints.source.classes import hazard_of, is_script
from torchfix_codemods.checkpoints.source.files import Files

MAIN = ("__main__", "__mp_main__")
_EXCEPTION = DeadEnd("", "it holds an exception; `torchfix inspect` prints the code that allows it")


def from_inspection(
    files: Files, name: str, found: Inspection, target: str, reader: Path
) -> Checkpoint:
    """`reader` is the file with the load."""
    checkpoint = Checkpoint(name, location=Location(frozenset([Path(name).name])))
    verdict = found.on(target)
    if verdict.reason:
        return checkpoint._replace(dead_ends=frozenset([DeadEnd("", verdict.reason)]))
    if verdict.status == "loads":
        return checkpoint
    if any(pickled.startswith("exceptions.") for pickled in found.allowlist):
        return checkpoint._replace(dead_ends=frozenset([_EXCEPTION]))
    names = [pickled for pickled in found.allowlist if pickled not in NESTED]
    if "torch.distributed.tensor" in found.imports:
        names.append(DTENSOR)
    return checkpoint._replace(
        needed=frozenset(_entry(files, pickled, reader) for pickled in names),
        has_nested_tensors=bool(found.nested_tensors),
    )


def _entry(files: Files, pickled: str, reader: Path) -> Needed:
    """Every definition of the project's that the name can mean must be harmless."""
    project, (module, _, name) = files.project, pickled.rpartition(".")
    if project.paths.is_external(module) and module not in MAIN:
        return entry_for(pickled)
    paths = project.files_with(files.folder, name) if name.isidentifier() else []
    paths += project.imported_files(module, reader)[-1:]
    definitions = [
        file.at(binding.node)
        for file in filter(None, map(files.open, (p for p in paths if _may_be(module, p))))
        if module not in MAIN or is_script(file.module)
        for binding in file.module.scopes.bindings(file.node, name)
        if not binding.imported
    ]
    if not definitions:
        return entry_for(pickled)
    nearest = min(definitions, key=lambda each: (each.path != reader, project.is_test(each.path)))
    hazards = map(hazard_of, definitions)
    return Needed(pickled, next(filter(None, hazards), ""), nearest.path)


def _may_be(module: str, path: Path) -> bool:
    stem = path.parent if path.stem == "__init__" else path.with_suffix("")
    return module in MAIN or stem.as_posix().endswith("/" + module.replace(".", "/"))
