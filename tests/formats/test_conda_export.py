import pytest

from harness import fixed, write

SCALER = "import torch\n\ntorch.cuda.amp.GradScaler()\n"


@pytest.mark.parametrize(
    ("line", "is_held"),
    [
        ("pytorch=2.0.1=py3.11_cpu_0", True),
        ("torch=2.0.1+cu118=pypi_0", True),
        ("pytorch=2.4.1=py3.11_cpu_0", False),
    ],
)
def test_a_pin_from_conda_list_is_binding(tmp_path, line, is_held):
    write(tmp_path, {"requirements.txt": f"# platform: linux-64\n_libgcc_mutex=0.1=main\n{line}\n"})
    assert (fixed(tmp_path, SCALER) == SCALER) == is_held
