"""Rewrites from the old linear algebra functions to `torch.linalg`."""

import ast
import re

from torchfix.api import (
    AddArgument,
    Edit,
    Embed,
    Fix,
    GatherArguments,
    SetKeyword,
    Unprovable,
    last_name,
    remove_argument,
    start,
)
from torchfix_codemods.idioms.reordering import moved_to_the_end
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.rules.api_changes._site import Rewrite, Site, literal_flag

_EMPTY = r"torch\.\w+\((0|\[\]|\(0,\))?(, *\w+=.*)?\)"
_AS_TEXT = r"""["'^]cholesky["':_]"""
_SHOW = ("print", "repr", "str", "type")
_NOT_CAST = "under CPU `autocast`, it no longer casts its input to float32"


def _as_choice(site: Site, flag: ast.expr, keyword: str, if_true: str, if_false: str) -> list[Edit]:
    """A boolean argument becomes one of two strings."""
    value = literal_flag(flag)
    edits: list[Edit] = [SetKeyword(site.call, flag, keyword)]
    if value is None:
        return [*edits, Embed(flag, f'"{if_true}" if ... else "{if_false}"')]
    return [*edits, Embed(flag, f'"{if_true if value else if_false}"')]


def _with_another_result(site: Site, edits: list[Edit]) -> Fix:
    """The named tuple has the same fields, but is of another class."""
    module, project = site.module, site.context.project
    takers = [module.tree.parent(site.call)]
    match takers[0]:
        case ast.Assign([ast.Name(name) as target]):
            takers += map(module.tree.parent, module.reads(name, target))
    is_shown = any(
        isinstance(taker, ast.FormattedValue) or last_name(getattr(taker, "func", taker)) in _SHOW
        for taker in takers
    )
    if is_shown or project.files_with(directory_of_users(site.context), "return_types"):
        return Fix(edits, safe=False, note="the class of its result has another name")
    return Fix(edits)


def _qr(site: Site) -> Fix:
    some = site.arguments("input some", "out").get("some")
    edits = [*site.retarget("torch.linalg.qr"), *site.rename_keywords(input="A")]
    if some and literal_flag(some):
        edits.append(remove_argument(site.call, some))
    elif some:
        edits += _as_choice(site, some, "mode", "reduced", "complete")
    return _with_another_result(site, edits)


def _cholesky(site: Site) -> Fix:
    given = site.arguments("input upper", "out")
    edits = [*site.retarget("torch.linalg.cholesky"), *site.by_keyword(given, upper="upper")]
    users = directory_of_users(site.context)
    if re.search(_AS_TEXT, site.module.text) or site.context.project.search(users, _AS_TEXT):
        return Fix(edits, safe=False, note="its name changes, also at the start of its errors")
    sources = site.module.sources(given["input"]) if "input" in given else ()
    if any(
        re.fullmatch(_EMPTY, site.module.code(each))
        for each in sources
        if isinstance(each, ast.Call)
    ):
        return Fix(edits, safe=False, note="it now raises for an empty vector")
    if "out" in given:
        return Fix(edits, safe=False, note="check that `out` has the dtype of the input")
    return Fix(edits)


def _symeig(site: Site) -> Fix:
    given = site.arguments("input eigenvectors upper", "out")
    edits = site.retarget("torch.linalg.eigh")
    if not literal_flag(given.get("eigenvectors")):
        raise Unprovable("it may return no eigenvectors")
    edits.append(remove_argument(site.call, given["eigenvectors"]))
    if "upper" in given:
        edits += _as_choice(site, given["upper"], "UPLO", "U", "L")
    else:  # The default changed to the lower triangle.
        edits.append(AddArgument(site.call, '"U"', "UPLO"))
    return _with_another_result(site, edits)


def _matrix_rank(site: Site) -> Fix:
    site.arguments("input", "tol symmetric out")
    edits = site.retarget("torch.linalg.matrix_rank") + site.rename_keywords(symmetric="hermitian")
    return Fix(edits)


def _chain_matmul(site: Site) -> Fix:
    call = site.call
    if call.args and call.keywords and start(call.keywords[0]) < start(call.args[-1]):
        raise Unprovable("a keyword stands among the matrices")
    edits = [*site.retarget("torch.linalg.multi_dot"), GatherArguments(call)]
    named = [argument for argument in call.args if not isinstance(argument, ast.Starred)]
    if len(named) == len(call.args) < 2:
        raise Unprovable("there is only one matrix")
    note = "it now raises for mixed dtypes under CPU `autocast`"
    return Fix(edits, safe=False, note=note if named[1:] else "it now raises for a single matrix")


def _lu(site: Site) -> Fix:
    """`lu_factor` would raise for a singular matrix, which `lu` factorises."""
    given = site.arguments("A pivot get_infos")
    edits = [*site.retarget("torch.linalg.lu_factor_ex"), *site.by_keyword(given, pivot="pivot")]
    if flag := given.get("get_infos"):
        if literal_flag(flag) is None:
            raise Unprovable("`get_infos` is not a literal")
        edits.append(remove_argument(site.call, flag))
    match site.module.tree.parent(site.call):
        case ast.Subscript(slice=ast.Constant(0 | 1)):
            pass
        case _ if not literal_flag(flag):
            edits.append(Embed(site.call, "...[:2]"))
    return Fix(edits, safe=False, note=_NOT_CAST)


def _lu_solve(site: Site) -> Fix:
    given = site.arguments("input LU_data LU_pivots", "out")
    call = site.call
    is_plain = len(call.args) == 3 and not call.keywords
    edits = moved_to_the_end(site.module, call, call.args[0]) if is_plain else None
    edits = edits or site.by_keyword(given, input="B", LU_data="LU", LU_pivots="pivots")
    return Fix([*site.retarget("torch.linalg.lu_solve"), *edits], safe=False, note=_NOT_CAST)


REWRITES: dict[str, Rewrite] = {
    "torch.qr": _qr,
    "torch.cholesky": _cholesky,
    "torch.symeig": _symeig,
    "torch.matrix_rank": _matrix_rank,
    "torch.chain_matmul": _chain_matmul,
    "torch.lu": _lu,
    "torch.lu_solve": _lu_solve,
}
