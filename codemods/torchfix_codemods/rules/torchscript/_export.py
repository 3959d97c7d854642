"""The fix for a trace that is saved: the same model and example, through `torch.export`."""

import ast
import re
from pathlib import Path, PurePath

from torchfix.api import (
    Ancestry,
    Code,
    Edit,
    Fix,
    Function,
    Module,
    Project,
    RemoveStatement,
    Replace,
    Together,
    Unprovable,
    ancestry,
    bind,
    dotted,
    last_name,
    source_suffix,
    spell,
    start,
    string,
    unpacked,
)
from torchfix_codemods.idioms.torchscript import compiled_with
from torchfix_codemods.releases.changes import first_release_with
from torchfix_codemods.rules.torchscript._calls import require_no_test
from torchfix_codemods.rules.torchscript._dialect import origin, source_of
from torchfix_codemods.rules.torchscript._files import File, has_noqa, reads

_CHECKS_ONLY = {"check_trace", "check_inputs", "check_tolerance", "strict"}
_OF_MODULES = ("eval", "load_state_dict", "parameters", "state_dict", "train")
_READS_VALUES = {"all", "allclose", "any", "equal", "item", "max", "mean", "min", "norm", "sum"}
# For other languages and notebooks. The tree finds any other spelling in a Python file.
_READERS = (
    rb"jit(\.|::)load\b|_load_for_(lite|mobile)|from torch\.jit import.*\bload\b|CModule::load"
    rb"|org\.pytorch|LibTorch|pytorch_libtorch"
)
_MAY_READ = (
    ".py",
    ".ipynb",
    ".cpp",
    ".cc",
    ".cxx",
    ".cu",
    ".h",
    ".hpp",
    ".mm",
    ".java",
    ".kt",
    ".rs",
    ".pbtxt",
)
_NOTE = "an exported program is not optimised as it runs, so it may be slower; measure it"
_WARNING = (
    "`torch.jit.load` cannot read the new file, so name it `.pt2` and read it with "
    "`torch.export.load(path).module()`; it takes only the example's shapes, unless you pass "
    "`dynamic_shapes`"
)
_BY_HAND = "write the `torch.export` form by hand, or keep this step on 2.15"


def exported(file: File, call: ast.Call) -> dict[ast.expr, Fix]:
    """By the names that it replaces. Empty unless the call is a trace that is saved right here."""
    module = file.module
    if module.resolve(call.func) != "torch.jit.trace":
        return {}
    uses = _holding(file, call)
    saves = {use: save for use in uses if (save := _save_of(module, use))}
    if not saves:
        return {}
    require_no_test(file, call)
    given = bind(call, ["func", "example_inputs"])
    if (
        len(call.args) > 2
        or unpacked(call)
        or given.keys() - _CHECKS_ONLY != {"func", "example_inputs"}
    ):
        raise Unprovable(f"it is saved, and its arguments have no counterpart; {_BY_HAND}")
    model, example = given["func"], given["example_inputs"]
    loads = _own_loads(file, [path for _, path in saves.values()])
    _require_exportable(file, model)
    inputs = _as_tuple(module, example)

    edits: list[Edit] = []

    def written(name: str, beside: ast.expr, *arguments: str) -> str:
        if not (spelling := spell(module, f"torch.export.{name}", beside)):
            raise Unprovable(f"`torch` means something else here; {_BY_HAND}")
        edits.extend(spelling.edits)
        return f"{spelling.code}({', '.join(arguments)})"

    program = written("export", call.func, _one_line(module, model), inputs)
    replaced = {} if call in saves else {call: program}
    for use in uses:
        name = program if use is call else module.code(use)
        if use in saves:
            saving, path = saves[use]
            replaced[saving] = written("save", call.func, name, _one_line(module, path))
        else:
            _require_run_on(file, use, example)
            edits.append(Replace(use, f"{name}.module()"))
    for load in loads:
        replaced[load] = written("load", load.func, _one_line(module, load.args[0])) + ".module()"
        for use in _holding(file, load):
            match module.tree.statement(use):
                # The mode was fixed by the trace too, and an exported module refuses the call.
                case ast.Expr(ast.Call(ast.Attribute(held, "eval"))) as idle if (
                    held is use is not load
                ):
                    edits.append(RemoveStatement(idle))
                case _:
                    _require_run_on(file, use, example)
    if any("#" in module.code(node) or module.tree.is_in_f_string(node) for node in replaced):
        raise Unprovable(f"a comment or an f-string is in the way; {_BY_HAND}")
    if any(has_noqa(module, node) for node in replaced):
        raise Unprovable(f"it is saved, and a `noqa` keeps a part of that as it is; {_BY_HAND}")
    fix = Fix(
        [*edits, *(Replace(node, code) for node, code in replaced.items())],
        safe=False,
        note=_NOTE,
        needs_torch=first_release_with("torch.export.save", file.context.target),
        together=[Together(f"the export on line {call.lineno}")],
    )
    return {
        node.func: fix._replace(warning=_WARNING if node is call else None)
        for node in (call, *replaced)
    }


def _holding(file: File, call: ast.Call) -> list[ast.expr]:
    """The reads of the one variable that takes the result, or else the call itself."""
    module = file.module
    match module.tree.parent(call):
        case ast.Assign([ast.Name(name) as target]):
            found = reads(module, target)
            is_shared = module.tree.scope(target) is module.tree.root and any(file.users(name))
            if not is_shared and all(len(module.reaching(use).bindings) == 1 for use in found):
                return found
    return [call]


def _save_of(module: Module, use: ast.expr) -> tuple[ast.Call, ast.expr] | None:
    """The call that saves it with no extra files, and the path."""
    match parent := module.tree.parent(use):
        case ast.Attribute(attr="save") if (call := module.call_of(parent)) and not unpacked(call):
            if len(call.args) + len(call.keywords) == 1 and (path := bind(call, ["f"]).get("f")):
                return call, path
        case ast.Call(callee, [saved, path], []) if saved is use and not unpacked(parent):
            if module.resolve(callee) == "torch.jit.save":
                return parent, path
    return None


def _own_loads(file: File, paths: list[ast.expr]) -> list[ast.Call]:
    """Those that read what is saved. Any other reader in the project might, and would then fail."""
    module, project = file.module, file.context.project
    written = [module.value(path) for path in paths]
    loads, others = [], []
    for load in module.calls("torch.jit.load"):
        read = module.value(bind(load, ["f"]).get("f", load))
        if len(load.args) == 1 and not load.keywords and ast.dump(read) in map(ast.dump, written):
            loads.append(load)
        elif not all(_differ(read, path) for path in written):
            others.append(file.place(load))
    readers = (path for path in project.fact(_readers) if path != module.path)
    nearest = sorted(readers, key=lambda path: -len({*path.parents} & {*module.path.parents}))
    others += map(project.label, nearest)
    if others:
        raise Unprovable(
            f"it is saved, and {others[0]} may read the file as TorchScript; "
            "move both to `torch.export`, or keep both on 2.15"
        )
    return loads


def _differ(*paths: ast.expr) -> bool:
    names = {text and PurePath(text).name for text in map(string, paths)}
    return None not in names and len(names) > 1


def _readers(project: Project) -> list[Path]:
    files = (path for path in project.files if source_suffix(path) in _MAY_READ)
    by_text = {path for path in files if re.search(_READERS, project.read(path))}
    modules = filter(None, map(project.module, project.files_with(project.root, "jit", "load")))
    return sorted(by_text.union(m.path for m in modules if m.references("torch.jit.load")))


def _require_run_on(file: File, use: ast.expr, example: ast.expr) -> None:
    """An exported program refuses other shapes than those of its example."""
    module = file.module
    wanted = module.value(example)
    parts = wanted.elts if isinstance(wanted, ast.Tuple) else [wanted]
    run = module.call_of(use)
    arguments = [ast.dump(module.value(argument)) for argument in run.args] if run else []
    if not run or run.keywords or arguments != [ast.dump(module.value(part)) for part in parts]:
        raise Unprovable(
            f"it is saved, and {file.place(use)} does more than run it on the example; {_BY_HAND}"
        )


def _require_exportable(file: File, model: ast.expr) -> None:
    module = file.module
    made = origin(module, model)
    maker = module.resolve(made.func) if isinstance(made, ast.Call) else None
    where, source = source_of(file, model) or (file, None)
    family = (
        ancestry(Code(where.module, source)) if isinstance(source, ast.ClassDef) else Ancestry([])
    )
    makers = [maker or "", *family.outside]
    own, name = module.reaching(model), dotted(model) or ""
    alike = (
        module.reads(name, own.bindings[0].node) if own.bindings else module.uses(last_name(model))
    )
    uses = [use for use in alike if module.reaching(use) == own]
    members = [
        last_name(getattr(model, "func", model)),
        *(last_name(module.tree.parent(u)) for u in uses),
    ]
    is_module = any(name in _OF_MODULES for name in members) or any(
        re.match(r"torch\.nn\.[A-Z]|torchvision\.models\.", name) for name in makers
    )
    if not is_module or "jit" in " ".join(makers):
        raise Unprovable(f"it is saved, and is not known to be a plain `nn.Module`; {_BY_HAND}")
    for cls in family.classes:
        for function in sorted(compiled_with(cls.module, [cls.node]), key=start):
            if isinstance(function, Function) and (node := _choice_by_value(function)):
                place = File(cls.module, file.context).place(node)
                raise Unprovable(
                    f"it is saved, and {place} depends on a tensor's values, "
                    "which `torch.export` refuses; use `torch.cond`, or keep this step on 2.15"
                )


def _choice_by_value(function: Function) -> ast.AST | None:
    for node in ast.walk(function):
        if isinstance(node, ast.If | ast.IfExp | ast.While):
            methods = (part.attr for part in ast.walk(node.test) if isinstance(part, ast.Attribute))
            if not _READS_VALUES.isdisjoint(methods):
                return node
        elif isinstance(node, ast.Attribute) and node.attr == "numpy":
            return node
    return None


def _as_tuple(module: Module, example: ast.expr) -> str:
    """`trace` takes one tensor as it is, and `export` only in a tuple."""
    code = _one_line(module, example)
    if isinstance(module.value(example), ast.Tuple):
        return code
    made = origin(module, example)
    maker = module.resolve(made.func) if isinstance(made, ast.Call) else None
    types = [
        getattr(binding.node, "annotation", None) for binding in module.reaching(made).bindings
    ]
    is_declared = bool(types) and all(t and "Tensor" in (last_name(t), string(t)) for t in types)
    if is_declared or re.fullmatch(
        r"torch\.(rand\w*|(ones|zeros|empty|full)(_like)?|arange|eye|from_numpy|(as_)?tensor|\w*Tensor)",
        maker or "",
    ):
        return f"({code},)"
    raise Unprovable(f"it is saved, and the example may be a tensor or a tuple; {_BY_HAND}")


def _one_line(module: Module, node: ast.expr) -> str:
    code = module.code(node)
    return ast.unparse(node) if "\n" in code else code
