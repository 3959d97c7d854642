"""The options of `argparse`, and what else fills an attribute whose object is not known."""

import ast
from collections.abc import Iterator

from torchfix.analysis.arguments import bind
from torchfix.analysis.module import Module
from torchfix.analysis.tree import Function, dotted, last_name, string

NAMESPACE = "argparse.Namespace"
KNOWN_ARGUMENTS = "argparse.ArgumentParser.parse_known_args"
PARSING = {
    "parse_args": NAMESPACE,
    "parse_intermixed_args": NAMESPACE,
    "parse_known_args": KNOWN_ARGUMENTS,
}
_FLAGS = {"store_true": False, "store_false": True}


def destination(option: ast.Call) -> str:
    """The attribute that a call of `add_argument` fills."""
    flags = [flag for flag in map(string, option.args) if flag]
    first = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
    return string(bind(option).get("dest")) or first.lstrip("-").replace("-", "_")


def is_option(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) == "add_argument"


def options(module: Module) -> dict[str, list[ast.expr]]:
    """By destination: each call of `add_argument`, and the values that the parser has for it."""
    found: dict[str, list[ast.expr]] = {}
    if module.words.isdisjoint(("add_argument", "set_defaults")):
        return found
    for call in filter(None, map(module.call_of, module.uses_or_aliases("add_argument"))):
        found.setdefault(destination(call), []).extend([call, *_presets(module, call)])
    for call in filter(None, map(module.call_of, module.uses("set_defaults"))):
        for name, value in bind(call).items():
            found.setdefault(name, []).append(value)
    return found


def imported_parsers(module: Module) -> list[Module]:
    """The files with options that this one imports."""
    return [each.module for each in module.run_by_imports("add_argument|set_defaults")]


def _presets(module: Module, option: ast.Call) -> Iterator[ast.expr]:
    given = bind(option)
    if "const" in given:
        yield given["const"]
    if "default" in given:
        is_converted = dotted(given.get("type", ast.Name("str"))) != "str"
        if not is_converted or string(given["default"]) is None:  # Text goes through `type`.
            yield given["default"]
    elif not given.get("required") and any((string(a) or "")[:1] == "-" for a in option.args):
        unset = _FLAGS.get(string(given.get("action")) or "")
        yield module.tree.made_up(ast.Constant(unset), option)


def is_of_another_parser(module: Module, option: ast.AST, parsing: ast.AST) -> bool:
    """Whether it stands in a function, other than `parsing`, that parses arguments itself."""
    scope = module.tree.body_scope(option)
    are_two = scope is not parsing and isinstance(scope, Function) and isinstance(parsing, Function)
    return are_two and bool(module.uses("parse_args", scope))


def fillers(module: Module, name: str) -> list[ast.AST]:
    """What is put into any attribute of this name: by assignment, as a field or as a keyword."""
    found: list[ast.AST] = []
    for bound, binding in module.scopes.ending_in(name):
        is_field = bound == name and isinstance(module.tree.scope(binding.node), ast.ClassDef)
        if bound.endswith(f".{name}") or (is_field and not isinstance(binding.node, ast.arg)):
            found.append(binding.source)
    for keyword in module.tree.keywords(name):
        callee = last_name(getattr(module.tree.parent(keyword), "func", keyword))
        if callee[:1].isupper() or callee == "replace":
            found.append(keyword.value)
    setters = (call.args for call in module.calls("builtins.setattr"))
    found += (given[2] for given in setters if given[2:] and string(given[1]) == name)
    return found
