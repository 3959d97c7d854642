import pytest

from harness import fixed

SET = "torch.optim.SGD(set(n.parameters()))"


@pytest.mark.parametrize(
    "template",
    [
        "type Xé[T] = int; @",
        "type X = (\n    int\n); @",
        "def f[\n    T,  # é\n    *Ts,\n](a: T): @",
        "class C[T: (int, str) = int](B): @",
        'x = f"é{a["é"]}"; @',
        'x = "a" f"{f"{b!r:{c}>3}"}" "é"; @',
        'x = f"{a = }{"\\n".join(b)}"; @',
        'x = f"""{a  # note\n}{"b"}"""; @',
        'x = t"{a} {(b, c)}"; @',
        "x = a[*b]; @",
        "def f(*a: *T): @",
        "try: pass\nexcept* (A, B): @",
        "try: pass\nexcept A, B,: @",
    ],
)
def test_fix_beside_new_syntax(tmp_path, template):
    source = f"import torch\n{template}\n".replace("@", SET)
    assert fixed(tmp_path, source) == source.replace("set(", "list(")


def test_load_inside_a_new_f_string_is_seen(tmp_path):
    result = fixed(tmp_path, 'import torch\nprint(f"{torch.load("a")["b"]}")\n')
    assert result.endswith('):\n    print(f"{torch.load("a")["b"]}")\n')
