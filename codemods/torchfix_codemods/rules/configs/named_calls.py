"""The rules on mappings that name a class or function of PyTorch's. Few runs need the readers."""

import re
from collections.abc import Iterator
from functools import partial

from torchfix.api import Context, Module, Report, Rule, TextFile, TextRule
from torchfix_codemods.releases.changes import keyword_changes, removal
from torchfix_codemods.releases.rejected import rejections

_NAME = """A config names a class or function that the target release does not have.

A mapping in YAML or JSON counts as a call if a full dotted name stands under `_target_`,
`_component_`, `class_path`, `class_name` or `func_name`, or in a tag such as `!new:`. That of a
class may also stand under `target`, `type`, `class` or `name`. Its keywords are those under
`init_args`, `params`, `kwargs` or `args`, or else its other keys. A name that only moved is fixed.
Every fix of a config is unsafe, since other code may read it, compare it or merge it.
"""
_KEYWORD = """A config passes a keyword that the target release does not take.

It is dropped or renamed, unsafely. There is no fix if code, a script or a config refers to the
key, as in `${scheduler.verbose}`.
"""
_VALUE = """A config passes a value that PyTorch now rejects, such as `betas: [0, 0.99]`.

It is converted, unsafely. Under `class_path`, Lightning's parser makes floats by itself.
"""
_IN_PYTHON = "As `{}`, for a dict or the keywords of a call in Python.\n"
_FILES = r"(?i)\.(?:ya?ml|json)$"
_SIGN = r"torch(?<!pytorch)(?:vision|audio)?\.(?!b?float|u?int|org\b)[a-z_]"


def _check_text(code: str, file: TextFile, context: Context) -> Iterator[Report]:
    if file.fact(_has_sign) and file.fact(_may_matter, r"(?<![\w.])", context.target):
        from torchfix_codemods.rules.configs._in_text import TextConfig

        yield from TextConfig(file, context).reports(code)


def _check_python(code: str, module: Module, context: Context) -> Iterator[Report]:
    if module.fact(_quotes_a_name) and module.fact(_may_matter, "[\"']", context.target):
        from torchfix_codemods.rules.configs._in_python import PythonConfig

        yield from PythonConfig(module, context).reports(code)


def _has_sign(file: TextFile) -> bool:
    """Another rule's sign may have brought the file here."""
    return bool(re.search(_SIGN, file.text.lower()))


def _quotes_a_name(module: Module) -> bool:
    return bool(re.search(r"""torch(?<=["'c]torch)(?:vision|audio)?\.[\w.]+["']""", module.text))


def _may_matter(file: Module | TextFile, start: str, target: str) -> bool:
    """Whether a name that follows the pattern `start` has changed in a way that the text shows."""
    for name in set(re.findall(rf"{start}((?:func)?torch(?:vision|audio)?(?:\.\w+)+)", file.text)):
        changes = keyword_changes(name, target).items()
        keywords = [keyword for keyword, change in changes if change.status == "removed"]
        keywords += (row.keyword for row in rejections(name, target))
        if removal(name, target) or any(keyword in file.text for keyword in keywords):
            return True
    return False


def _rules(code: str, kind: str, doc: str) -> tuple[TextRule, Rule]:
    name, of_text = f"{kind}-in-config", partial(_check_text, code)
    in_python = _IN_PYTHON.format(name), ("torch",), partial(_check_python, code)
    return (
        TextRule(code, name, doc, _FILES, (), of_text, signs=(_SIGN,), parses=True),
        Rule(code, f"{kind}-in-mapping", *in_python),
    )


rules = (
    *_rules("TOR001", "removed-name", _NAME),
    *_rules("TOR532", "removed-keyword", _KEYWORD),
    *_rules("TOR556", "rejected-value", _VALUE),
)
