import re
import sys

from harness import REPOSITORY
from torchfix.api import Fix
from torchfix.rules import all_rules


def test_every_rule_with_a_fix_has_a_proof():
    modules = {rule.code: sys.modules[rule.check.__module__] for rule in all_rules()}
    fixing = {code for code, module in modules.items() if Fix in vars(module).values()}
    proofs = "".join(path.read_text("utf-8") for path in REPOSITORY.glob("tests/proof/test_*.py"))
    assert fixing == set(re.findall(r'mark\.proves\("(\w+)"\)', proofs))
