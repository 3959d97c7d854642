"""Telling what kind of codemod a script is, and making rules of it."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from torchfix.analysis.parsing import imports_package
from torchfix.api.rules import AnyRule, Rule, TextRule
from torchfix.hosts.script import Script, find_script
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.reports import Fix, NoFix, Report


def load_codemods(names: Sequence[str], built_in: Sequence[AnyRule]) -> list[AnyRule]:
    rules: list[AnyRule] = []
    for name in names:
        script = find_script(name)
        try:
            loaded = _load(script)
        except SourceError as error:
            raise UsageError(f"--codemod {name}: {error}") from error
        for rule in loaded:
            if any(rule.name == other.name for other in (*built_in, *rules)):
                raise UsageError(f"--codemod {name}: another rule is named {rule.name}")
            rules.append(rule)
    return rules


def _load(script: Script) -> Sequence[AnyRule]:
    with script.running():
        text = script.path.read_bytes()
    if not imports_package(text, "bowler") and "bowler" not in sys.modules:
        # A Bowler query that ran unhosted would write to the files by itself.
        with script.running(), contextlib.suppress(_NeedsBowler), _without_bowler():
            return _defined_in(script, script.run()) or _refuse()

    from torchfix.hosts.bowler import bowler_codemod, recorded_queries

    with script.running(), recorded_queries() as queries:
        namespace = script.run()
        if not queries and (defined := _defined_in(script, namespace)):
            return defined
        # Only a Bowler script's `main` is safe to call: any other may do its own writing.
        if not queries and (b"bowler" in text or "Query" in namespace):
            if b"__main__" in text and not script.member:
                script.run(as_main=True)
            else:
                namespace.get(script.member or "main", _refuse)()
    return [bowler_codemod(script, queries)] if queries else _refuse()


def _refuse() -> Any:
    raise SourceError(
        "it defines no `rule`, no LibCST codemod or transformer class, and runs no Bowler query"
    )


class _NeedsBowler(BaseException):
    """Not an `Exception`, so that the script does not catch it."""


class _BowlerFinder:
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "bowler":
            raise _NeedsBowler


@contextlib.contextmanager
def _without_bowler() -> Iterator[None]:
    sys.meta_path.insert(0, finder := _BowlerFinder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def _defined_in(script: Script, namespace: dict[str, Any]) -> Sequence[AnyRule]:
    if script.member and script.member not in namespace:
        raise SourceError(f"it defines no `{script.member}`")
    named = namespace.get(script.member or "rules") or namespace.get("rule")
    listed: Any = named if type(named) in (list, tuple) else [named]
    if rules := [_contained(script, rule) for rule in listed if isinstance(rule, Rule | TextRule)]:
        return rules
    if "libcst" not in sys.modules:
        return []
    from torchfix.hosts.libcst import libcst_codemods

    return libcst_codemods(script, namespace)


def _contained(script: Script, rule: Rule | TextRule) -> AnyRule:
    if not re.fullmatch(r"[A-Z]+[0-9]+", rule.code):
        raise SourceError(f"the code {rule.code!r} must be capitals and digits, for `noqa` to read")
    if isinstance(rule, Rule) and rule.options:
        raise SourceError("only built-in rules have options; take arguments from `sys.argv`")
    if isinstance(rule.triggers, str):
        raise SourceError("`triggers` must be a tuple")

    def check(*arguments: Any) -> list[Report]:
        with script.running():
            reports = list(rule.check(*arguments))
            if not all(isinstance(r, Report) and isinstance(r.fix, Fix | NoFix) for r in reports):
                raise TypeError("`check` must yield `Report`s, each with a `Fix` or a `NoFix`")
        return reports

    return rule._replace(check=check, doc=rule.doc or rule.name)
