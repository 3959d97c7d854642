"""Classes that may get another base behind them, to which `super()` and missing methods lead."""

import ast

from torchfix.api import Context, Fix, Module, NoFix, last_name
from torchfix_codemods.releases.rows import last_part

_TESTS = ("isinstance", "issubclass", "super")


def minding_mixins(module: Module, context: Context, cls: ast.ClassDef, fix: Fix) -> Fix | NoFix:
    """Safe only if the class and its subclasses are just called, tested for or a last base."""
    project, names = context.project, [cls.name]
    for name in names:
        for path in dict.fromkeys([context.path, *project.files_with(project.root, name)]):
            if not (other := module if path == context.path else project.module(path)):
                continue
            renamed = (
                own for own, b in other.scopes.imports if last_part(b.imported or "") == name
            )
            names += sorted({*renamed} - {*names})
            for use in other.uses_or_aliases(name):
                if (other.resolve(use) or "").startswith("torch."):
                    continue
                heir, label = other.tree.parent(use), project.label(path)
                if isinstance(heir, ast.ClassDef) and use in heir.bases[:-1]:
                    return NoFix(f"{label} mixes `{name}` with another class; change them together")
                if isinstance(heir, ast.ClassDef):
                    names += {heir.name} - {*names}
                elif fix.safe and not _is_plain(other, use):
                    note = f"check that {label} does not mix `{name}` with another class"
                    fix = fix._replace(safe=False, note=note)
    return fix


def _is_plain(module: Module, use: ast.expr) -> bool:
    parent = module.tree.parent(use)
    if isinstance(parent, ast.Call):
        return parent.func is use or last_name(parent.func) in _TESTS
    fields = (link.field for link in module.tree.links(use))
    return isinstance(parent, ast.Attribute) or not {"annotation", "returns"}.isdisjoint(fields)
