"""Which variables a file puts into the environment."""

import ast
from itertools import chain

from torchfix.api import Module, dotted, string
from torchfix_codemods.idioms.patches import keys_written

_ONLY_READ = ("copy", "get", "items", "keys", "values")


def is_environ(module: Module, node: ast.AST) -> bool:
    return module.resolve(node) == "os.environ"


def spelled_writes(module: Module) -> list[str]:
    """The names of the variables that it is seen to set."""
    keys = [key for use in module.references("os.environ") for key in keys_written(module, use)]
    setters = (module.call_of(use) for name in ("putenv", "setenv") for use in module.uses(name))
    keys += (call.args[0] for call in setters if call and call.args)
    names = (k.arg if isinstance(k, ast.keyword) else string(module.value(k)) for k in keys)
    return [*filter(None, names)]


def computed_write(module: Module) -> ast.expr | None:
    """A use of the environment that is not known to leave all but the variables it spells alone."""
    uses = module.references("os.environ", "os.environb", "os.putenv", "os.unsetenv")
    merged = (s.target for s in module.tree.all(ast.AugAssign) if is_environ(module, s.target))
    unknown = (use for use in chain(uses, merged) if not _spells_what_it_sets(module, use))
    return next(
        chain(unknown, module.uses("load_dotenv"), module.references("builtins.exec")), None
    )


def _spells_what_it_sets(module: Module, use: ast.expr) -> bool:
    def is_spelled(key: ast.expr | None) -> bool:
        key = key and module.value(key)
        return all(map(is_spelled, key.keys)) if isinstance(key, ast.Dict) else bool(string(key))

    _, parent, field, _ = module.tree.link(use)
    match parent:
        case ast.Subscript(slice=key):
            return isinstance(parent.ctx, ast.Load) or is_spelled(key)
        case ast.Attribute(attr=name) if call := module.call_of(parent):
            keys = [*call.args[:1], *(each.value for each in call.keywords if not each.arg)]
            return name in _ONLY_READ or (
                bool(call.args or call.keywords) and all(map(is_spelled, keys))
            )
        case ast.Call(args=[key, *_]) if field == "func":
            return is_spelled(key)
        case ast.Call(function):
            return dotted(function) in ("dict", "print", "sorted")
        case ast.AugAssign(value=mapping):
            return is_spelled(mapping)
        case ast.keyword(arg=name):
            return name in ("env", None)
    return isinstance(parent, ast.Compare | ast.Dict | ast.For | ast.comprehension)
