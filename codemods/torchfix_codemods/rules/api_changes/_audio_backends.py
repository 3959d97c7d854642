"""The calls that chose torchaudio's backend. Since 2.1 it has had no global one."""

import ast

from torchfix.api import Fix, RemoveStatement, Replace, Unprovable, argument_values, string
from torchfix_codemods.idioms.refusals import stops
from torchfix_codemods.rules.api_changes._site import Rewrite, Site

_ASKS_ONLY = ("os.environ.get", "os.getenv", "platform.", "sys.platform.")


def _set(site: Site) -> Fix:
    module, statement = site.module, site.module.tree.parent(site.call)
    if not isinstance(statement, ast.Expr):
        raise Unprovable("the call is part of an expression")
    if not _only_sets(site, statement):
        raise Unprovable("its argument may have an effect")
    removed: ast.stmt = statement
    while isinstance(outer := module.tree.parent(removed), ast.If) and _only_sets(site, outer):
        removed = outer
    return Fix([RemoveStatement(removed)], needs_torch="2.1")


def _only_sets(site: Site, statement: ast.stmt) -> bool:
    """Whether it is such a call, or an `if` that does nothing but choose among them."""
    match statement:
        case ast.Expr(ast.Call(function) as call) if site.module.resolve(function) == site.name:
            return not any(_may_act(site, value) for value in argument_values(call))
        case ast.If(test, body, orelse) if not _may_act(site, test):
            return all(_only_sets(site, inner) for inner in (*body, *orelse))
    return False


def _may_act(site: Site, node: ast.expr) -> bool:
    return any(
        not (site.module.resolve(part.func) or "").startswith(_ASKS_ONLY)
        if isinstance(part, ast.Call)
        else isinstance(part, ast.NamedExpr | ast.Await | ast.Yield)
        for part in ast.walk(node)
    )


def _get(site: Site) -> Fix:
    fix = _answer(site, "None", "the call has returned None since 2.1")
    match site.module.tree.parent(site.call):
        case ast.Compare(_, [ast.Eq() | ast.NotEq() as operator], [ast.Constant(str())]) as test:
            if "#" not in site.module.code(test):
                return fix._replace(edits=[Replace(test, str(isinstance(operator, ast.NotEq)))])
    return fix


def _list(site: Site) -> Fix:
    return _answer(site, '["torchcodec"]', "none of the old backends is left")


def _answer(site: Site, code: str, why: str) -> Fix:
    site.arguments("")
    call, module = site.call, site.module
    if "#" in module.code(call):
        raise Unprovable("there is a comment inside the call")
    if isinstance(module.tree.parent(call), ast.Expr):
        return Fix([RemoveStatement(module.tree.statement(call))])
    if _is_insisted_on(site):
        raise Unprovable("a test that names a backend stops the program")
    quoted = code.replace('"', "'") if "'" in module.code(module.tree.statement(call)) else code
    note = f"{why}; delete the code that waits for a certain one"
    return Fix([Replace(call, quoted)], safe=False, note=note, needs_torch="2.9")


def _is_insisted_on(site: Site) -> bool:
    """Whether the program goes on only if the answer is, or holds, a certain backend."""
    module = site.module
    for test in module.tree.all(ast.Compare):
        statement = module.tree.statement(test)
        if not isinstance(statement, ast.Assert | ast.If):
            continue
        if any(map(string, ast.walk(test))) and site.call in module.sources(test):
            # What the comparison gives from now on. A larger test may go either way.
            holds = isinstance(test.ops[0], ast.NotEq | ast.NotIn)
            for outcome in [holds] if statement.test is test else [True, False]:
                if isinstance(statement, ast.Assert) and not outcome:
                    return True
                if isinstance(statement, ast.If):
                    if stops(statement.body if outcome else statement.orelse):
                        return True
    return False


REWRITES: dict[str, Rewrite] = {
    "torchaudio.set_audio_backend": _set,
    "torchaudio.get_audio_backend": _get,
    "torchaudio.list_audio_backends": _list,
}
