"""What is old on purpose is left alone, and what still works only warns."""

import json

import pytest

from harness import torchfix, write

CI = ".github/workflows/ci.yml"
PACKAGE = '[project]\nrequires-python = "{}"\ndependencies = ["{}"]\n'
POETRY = '[tool.poetry.dependencies]\npython = "^3.10"\ntorch = "^2.1"\n'
PYTHONS = """jobs:
  a:
    strategy:
      matrix:
        python: [{}]
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: ${{{{ matrix.python }}}}
      - run: pip install {}
"""
CONDITION = """jobs:
  a:
    steps:
      - run: |
          if [ "$OLD" = yes ]; then
            pip install torch==2.1.0 torchvision==0.16.0
          fi
"""
CALLS = "jobs:\n  a:\n    uses: org/ci/.github/workflows/t.yml@v1\n    with:\n      {}\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": PACKAGE.format(">=3.9", "torch>=2.1")}, []),
        ({"pyproject.toml": PACKAGE.format(">=3.9", "torch")}, ["TOR601 warns"]),
        ({"pyproject.toml": PACKAGE.format(">=3.9", "torch>=2.15")}, ["TOR601 breaks"]),
        ({"pyproject.toml": PACKAGE.format(">=3.9,<3.11", "torch>=2.1")}, ["TOR601 breaks"]),
        ({"pyproject.toml": POETRY}, ["TOR601 warns"]),  # It locks one torch for all Pythons.
        ({CI: PYTHONS.format("'3.10', '3.12'", "torch")}, []),
        ({CI: PYTHONS.format("'3.10'", "torch")}, ["TOR601 warns"]),
        ({CI: PYTHONS.format("'3.10', '3.12'", "torch==2.15.0")}, ["TOR601 breaks"]),
        (
            {
                "pyproject.toml": PACKAGE.format(">=3.10", "torch"),
                CI: PYTHONS.format("'3.10', '3.12'", "."),
            },
            [],
        ),
        ({"Dockerfile": "FROM python:3.10\nRUN pip install torch\n"}, ["TOR601 breaks"]),
        ({CI: CONDITION, "requirements.txt": "torch>=2.1\n"}, []),
        ({CI: CONDITION, "requirements.txt": "torch>=2.0\n"}, ["TOR602 breaks", "TOR603 breaks"]),
        ({CI: CALLS.format("torch-version: [2.1.2, 2.4.1, 2.9.1]")}, ["TOR602 warns"]),
        ({CI: CALLS.format("torch-version: [2.1.2, 2.15.0]")}, []),
        ({CI: CALLS.format("torch-version: 2.1.2")}, ["TOR602 breaks"]),
        ({CI: CALLS.format("torch-version: 2.1.2"), "requirements.txt": "torch>=2.1\n"}, []),
    ],
)
def test_findings_and_their_severity(tmp_path, files, expected):
    records = json.loads(torchfix(write(tmp_path, files), "--output-format=json").out)
    assert [f"{record['code']} {record['severity']}" for record in records] == expected


@pytest.mark.parametrize(
    "packaging",
    [
        {"pyproject.toml": '[project]\nname = "My_Lib"\n'},
        {"pyproject.toml": "[tool.ruff]\n", "setup.py": 'setup(name="my-lib")\n'},
    ],
)
@pytest.mark.parametrize(
    ("name", "pin", "is_record"),
    [
        ("requirements/2.0.0rc1_requirements.txt", "my-lib==2.0.0rc1", True),
        ("releases/v1.4/requirements.txt", "my_lib[all]==1.4", True),
        ("examples/requirements.txt", "my-lib==1.4", False),
        ("requirements/1.4.txt", "my-lib==1.4.1", False),
        ("requirements/timm-0.9.2.txt", "timm==0.9.2", False),
    ],
)
def test_the_record_of_a_release_says_nothing(tmp_path, packaging, name, pin, is_record):
    files = {
        name: f"{pin}\ntorch==2.1.0\ntorch_scatter==2.1.2+pt21cpu\n",
        "a.py": "import torch\n\ntorch.cuda.amp.GradScaler()\n",  # Its fix needs 2.3.
    }
    result = torchfix(write(tmp_path, files | packaging), "--output-format=json")
    in_code, *in_list = json.loads(result.out)
    assert (in_code["fix"]["applicability"] == "safe", not in_list) == (is_record, is_record)
