- id: torchfix
  name: torchfix
  description: Fix what PyTorch 2.15 breaks, and report what cannot be fixed.
  entry: torchfix check --fix --force-exclude
  language: python
  types: [python]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: torchfix-check
  name: torchfix (check only)
  description: Report what PyTorch 2.15 breaks.
  entry: torchfix check --force-exclude
  language: python
  types: [python]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
