"""Tests of torch that flip on the target, other than shims that do what they were written for."""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses, always_exits, start, string
from torchfix_codemods.idioms.refusals import stops
from torchfix_codemods.idioms.version_guards import evaluator, is_dead
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import first_release_with, removal
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.rules.behaviour import version_as_text
from torchfix_codemods.rules.behaviour.version_as_text import misreadings, naming_a_version

_BOUND = """An upper bound on the version sends the target back to the branch for the oldest ones.

That is a test like `major == 1 and minor >= 8`, or one that gives up a branch with a name that the
oldest releases lack and the target has. A workaround for a few releases is left alone.
"""
_SKIPPED = """A step is skipped without a word, because `hasattr` no longer finds its name.

That is an `if hasattr(torch, "set_deterministic")` with no other branch, where the name has a
successor that the file never uses.
"""
_OTHER_KEYS = """The upgrade brings in the `weight_norm` or `spectral_norm` of `parametrizations`.

The project runs a release without it, so a test or a `try` takes the older one today. The newer one
stores its weights under other keys. Code that picks, renames or reads weights by their keys misses
them, and with `strict=False` the layer stays random. `remove_weight_norm` raises. A file that
names the new key `original0` is left alone.
"""
_NORMS = tuple(f"torch.nn.utils.parametrizations.{kind}_norm" for kind in ("weight", "spectral"))
_Choice = ast.If | ast.IfExp


def _check_bounds(module: Module, context: Context) -> Iterator[Report]:
    for test in sorted(module.fact(naming_a_version), key=start):
        choice = module.tree.parent(test)
        if isinstance(choice, _Choice) and choice.test is test and _may_relapse(module, choice):
            misread = {found.test for found in module.fact(misreadings)}
            if misread.isdisjoint(module.sources(test)):
                yield from _relapse(module, context, choice)


def _may_relapse(module: Module, choice: _Choice) -> bool:
    """Few tests are worth evaluating on every release."""
    signs = sum(len(getattr(node, "ops", ())) for node in module.sources(choice.test))
    is_range = signs > 1 and module.fact(evaluator, module.target).holds(choice.test).by_release
    return is_range and _way(module, choice, "1.0") is _way(module, choice, module.target)


def _relapse(module: Module, context: Context, choice: _Choice) -> Iterator[Report]:
    names = ["1.0", *index.releases()[: index.releases().index(module.target) + 1]]
    *_, now = ways = [_way(module, choice, name) for name in names]
    others = [at for at, way in enumerate(ways) if way is not now]
    if not others or (isinstance(now, list) and stops(now)):
        return
    before, first, since = names[others[0] - 1], names[others[0]], names[others[-1] + 1]
    left = ways[others[-1]]
    is_own = choice.body in (now, left)  # Or else a later test of the chain makes the difference.
    if not is_own or context.runs_before(since) is False or context.runs_before(first):
        return
    roots = left if isinstance(left, list) else [left]
    nodes = (node for root in roots for node in ast.walk(root))
    used = {_name_of(module, node) for node in nodes}
    states = {(index.exists(name, before), index.exists(name, module.target)) for name in used}
    still_works = all(there is not False for _, there in states)
    is_endless = _way(module, choice, "1.99") is left and _asks_for_one(module, choice.test)
    # A branch with no alternative is more often a patch for a fault of those releases.
    has_alternative = now != [] or (isinstance(left, list) and always_exits(left))
    is_feature = (False, True) in states and has_alternative
    if still_works and (is_endless or is_feature):
        message = f"since PyTorch {since} this test goes the way it went on the oldest releases"
        yield Report(choice.test, message, NoFix("widen it to later releases"), since=since)


def _name_of(module: Module, node: ast.AST) -> str:
    if isinstance(node, ast.alias):
        return module.scopes.imported_by.get(node, "")
    return module.resolve(node) or ""


def _way(module: Module, choice: _Choice, on: str) -> list[ast.stmt] | ast.expr:
    """The first branch that may be taken."""
    if not module.fact(evaluator, on).holds(choice.test).is_false:
        return choice.body
    match choice.orelse:
        case [ast.If() as following] | (ast.IfExp() as following):
            return _way(module, following, on)
    return choice.orelse


def _asks_for_one(module: Module, test: ast.expr) -> bool:
    tests = (ast.unparse(node) for node in module.sources(test) if isinstance(node, ast.Compare))
    return any(code.endswith(("== 1", "!= 1", "== '1'", "!= '1'")) for code in tests)


def _check_skipped(module: Module, context: Context) -> Iterator[Report]:
    for call in filter(None, map(module.call_of, module.uses("hasattr"))):
        choice = module.tree.statement(call)
        if len(call.args) != 2 or not isinstance(choice, ast.If) or choice.orelse:
            continue
        name = f"{module.resolve(call.args[0])}.{string(call.args[1])}"
        change = removal(name, module.target) if name.startswith("torch") else None
        if not change or not change.since or not change.new:
            continue
        is_known = change.is_guess or last_part(change.new) in module.words
        if is_known or always_exits(choice.body) or context.runs_before(change.since) is False:
            continue
        if is_dead(module, choice.body[0]):
            message = f"since PyTorch {change.since} `{change.name}` is gone, so this is skipped"
            yield Report(call, message, NoFix(change.advice), since=change.since)


def _check_keys(module: Module, context: Context) -> Iterator[Report]:
    for name in () if "original0" in module.words else _NORMS:  # It knows the new keys.
        since, uses = first_release_with(name, module.target), module.references(name)
        older = name.replace(".parametrizations", "")
        if uses and since and module.references(older) and context.runs_before(since):
            message = f"since PyTorch {since} this is `{name}`, whose weights have other keys"
            advice = f"check what reads them, or keep to `{older}`"
            yield Report(uses[0], message, NoFix(advice), since=since)


rules = tuple(
    Rule(code, name, doc, triggers, check, severity="changes-results")
    for code, name, doc, triggers, check in (
        ("TOR566", "outgrown-bound", _BOUND, version_as_text.rule.triggers, _check_bounds),
        ("TOR567", "skipped-step", _SKIPPED, ("torch", Uses("hasattr")), _check_skipped),
        ("TOR568", "other-norm-keys", _OTHER_KEYS, (Uses(*_NORMS),), _check_keys),
    )
)
