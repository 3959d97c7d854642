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
