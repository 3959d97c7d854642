"""The findings of one rule on a few small files."""

import json

from harness import torchfix, write


def records(directory, code, files):
    result = torchfix(write(directory, files), "--select", code, "--output-format", "json")
    assert result.status != 2, result.err
    return json.loads(result.out)


def verdicts(directory, code, files):
    """Whether each fix is "safe" or "unsafe"; None where there is none."""
    return [(each["fix"] or {}).get("applicability") for each in records(directory, code, files)]
