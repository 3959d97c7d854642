import pytest

from torchfix_codemods.releases.errors import diagnosis


def test_a_text_is_found_inside_a_longer_one():
    text = "RuntimeError: Caught an error. ValueError: betas must be either both floats or"
    assert diagnosis("2.6", text, "").startswith("Since PyTorch 2.6 Adam")
    assert diagnosis("2.5", text, "") == ""


@pytest.mark.parametrize(
    "text",
    [
        "",
        "AttributeError: 'NoneType' object has no attribute 'data'",
        "KeyError: 'exp_avg'",
        "AssertionError: 'momentum_buffer' was not saved",
        "ValueError: Unknown nonlinearity 'gelu'",
    ],
)
def test_other_errors_have_no_cause(text):
    assert diagnosis("2.15", text, "") == ""


@pytest.mark.parametrize(
    ("code", "is_told"),
    [
        ("sgd.zero_grad()\nassert weight.grad.any()\n", True),
        ("assert weight.grad.any()\n", False),
        ("sgd.zero_grad()\nloss.backward()\nassert unused.grad.any()\n", False),
        ("sgd.zero_grad()\nprint(weight.grad)\nassert other.any()\n", False),
        ("sgd.zero_grad(set_to_none=True)\nassert weight.grad.any()\n", False),
    ],
)
def test_a_common_text_needs_the_code_to_agree(code, is_told):
    said = diagnosis("2.15", "AttributeError: 'NoneType' object has no attribute 'any'", code)
    assert bool(said) == is_told


@pytest.mark.parametrize(
    ("gap", "is_told"),
    [
        ("Max absolute difference: 3.8e-06 Max relative difference: 1.7e-06", True),
        ("Max relative difference among violations: 2.e-07", True),
        ("Greatest relative difference: 1.19e-07 at index (0,) (up to 0 allowed)", True),
        ("Max absolute difference: 3.8e-06 Max relative difference: 0.5", False),
        ("Greatest relative difference: 4.1e-05 at index (0,) (up to 1.3e-06 allowed)", False),
    ],
)
def test_only_a_small_gap_is_put_down_to_rounding(gap, is_told):
    assert bool(diagnosis("2.15", f"AssertionError: {gap}", "")) == is_told
