"""Only the edited logical line is parsed again, whatever stands around it."""

import pytest

from harness import SET, SET_FIXED, fixed


@pytest.mark.parametrize(
    "program",
    [
        "if a:\n    pass\nelif CALL:  # Why.\n    pass",
        "if a: pass\nelse: b = 1; CALL; c = '''\n# d\n'''",
        "try: CALL\nfinally: pass",
        "try:\n    pass\nexcept A: CALL",
        "@(\n    b(CALL)\n)\n# Why.\nasync def f(c=CALL): pass",
        "match CALL:\n    case 1 if CALL:\n        pass\n    case _: CALL",
        "case = CALL; match = {1: CALL}\ncase[0] = lambda: CALL",
        "def f():\n\tif a and \\\n  CALL:\n\t\t\f\t\tCALL",
        "é = 'é'; \\\n    CALL  # \\\nCALL",
        "def f[T](a: T): return CALL",
        "if a:\n    b = f'{c['#']}', CALL",
    ],
)
def test_an_edit_is_made_in_any_kind_of_line(tmp_path, program):
    source = f"import torch\n\n{program}\n".replace("CALL", "torch.qr(a)")
    assert fixed(tmp_path, source) == source.replace("torch.qr", "torch.linalg.qr")


def test_a_large_file_is_fixed(tmp_path):
    rest = f"# {'a' * 1_000_000}\n"
    assert fixed(tmp_path, SET + rest) == SET_FIXED + rest
