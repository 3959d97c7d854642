"""The kinds of project file, by name. Every run imports this, and few need the readers."""

from torchfix_codemods.releases.blockers import BLOCKERS, DATED_WORDS, SERIES

SHELL = r"[^/]*\.(?:sh|bash|zsh|slurm|sbatch|job|lsf|pbs|sub)"
_DOCKER = (
    r"(?!.*\.(?:py[cwi]?|md|rst|txt|json|ya?ml|sh|dockerignore|go|[jt]s|ipynb)$)"
    r"(?:(?:[Dd]ocker|Container)file(?:[._-][^/]*)?|[^/]*\.[Dd]ockerfile)"
)
_REQUIREMENTS = (
    r"[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)"
    r"|requirements/(?:[^/]+/){0,2}[^/]+\.(?:txt|in)"
)
_YAML = r"[^/]*\.ya?ml"

# The ends of paths, for each kind of file. The longest match decides, and then the order.
KINDS = {
    "github": rf"\.github/workflows/{_YAML}|action\.ya?ml",
    "gitlab": rf"[^/]*\.gitlab-ci\.ya?ml|\.gitlab/(?:[^/]+/){{0,3}}{_YAML}",
    "package": r"pyproject\.toml|setup\.cfg|(?:setup|__setup__)\.py|Pipfile",
    "requirements": _REQUIREMENTS,
    "python-version": r"\.python-version",
    "tox": r"tox\.ini",
    "runner": r"noxfile\.py|tox\.toml|\.?readthedocs\.ya?ml",
    "shell": SHELL,
    "docker": _DOCKER,
    "make": "Makefile",
    "yaml": _YAML,
}
# In a conda environment, up to the first entry for pip.
PIP_LIST = r"(?m)^ *- +pip: *(?:#.*)?\r?\n(?: *(?:#.*)?\r?\n)*( *- +)"
_SETS_VARIABLES = r"(?:[^/]*\.env|\.env\.[\w.-]+|\.envrc)(?<!\.py)"

_INSTALLS = "|".join(KINDS.values())
# Most slashes of a path are dismissed at once, by what follows them.
_NEAR_THE_END = r"/(?=[^/]*$|\.git|requirements/)"

FILES = f"{_NEAR_THE_END}(?:{_INSTALLS}|{_SETS_VARIABLES})$"
GUIDES = ("README.*", "[Rr]ead[Mm]e.*", "INSTALL*.*", "docs/INSTALL*.*", "docs/install*.*")
LOCKS = r"/(?:(?:uv|poetry|pdm|Pipfile)\.lock|pylock\.(?:[^/]*\.)?toml)$"
# By lock: the command that moves only the packages it is given, and what goes before each.
LOCK_UPDATES = {
    "uv.lock": ("uv lock", "--upgrade-package "),
    "poetry.lock": ("poetry update --lock", ""),
    "pdm.lock": ("pdm update --no-sync", ""),
    "Pipfile.lock": ("pipenv upgrade", ""),
}
# No rule reports these, but they tell which torch runs.
OTHER_LOCKS = r"/(?:pixi\.lock|conda-lock\.ya?ml)$"
# Prose, records, data and compiled languages, which a team does not edit to get another torch.
_NOT_SWEPT = (
    "md|mdx|markdown|qmd|rmd|rst|adoc|tex|bib|txt|html?|svg|css|po|pdf|patch|diff|orig|rej|bak"
    "|excalidraw|drawio"
    "|log|out|err|[oe]\\d+|csv|tsv|jsonl|ndjson|xml|sarif|map|lock|sum|snap|golden|expected"
    "|c|cc|cpp|cxx|h|hh|hpp|cu|cuh|mm?|pyi|pyx|pyc|so|png|jpe?g|gif|webp|wav|flac|mp[34]|np[yz]|pth?"
)
_DOCUMENTS = "README|CHANGE(?:S|LOG)|HISTORY|NEWS|NOTICE|LICEN[CS]E|PKG-INFO|METADATA|MLmodel"
SWEPT = (
    rf"/(?=[^/]*$)(?:[^/]*(?:requirements|constraints|CMakeLists)[^/]*\.txt$|(?!{_DOCUMENTS}"
    rf"|.*(?:\.(?i:{_NOT_SWEPT})|\.min\.js|-lock\.\w+)$|pylock\.))|/requirements/.*\.txt$"
)
# From the root: what only records or tests an install.
RECORDS = (
    r"(?:^|/)(?:test_?data|wandb|mlruns|logs|ISSUE_TEMPLATE|DISCUSSION_TEMPLATE)/"
    r"|^(?!.*(?:e2e|integration)).*(?:(?<![^/])test_[^/]*\.py$|[._](?:test|spec)\.(?:py|go|[jt]sx?)$|Test\.(?:java|scala|kt)$)"
)
# In lower case: the word, other than in Python's imports and dotted names, or in `torchrun`.
NAMES_TORCH = r"torch(?<!import torch)(?!run\b|[a-z_]*\.[a-z_]|[a-z_]* import )"
# What else a pin, a wheel or an image that holds torch back may be called, in lower case.
OTHER_WORDS = (
    *(name.partition("-")[0] for name in BLOCKERS if "torch" not in name),
    *(name for name in SERIES if "torch" not in name),
    *DATED_WORDS,
    "pytorch",
    "+pt",
)

# The Python that an image or a runner brings along.
SYSTEM_PYTHONS = {
    r"ubuntu[-:]?22\.?04|jammy": (3, 10),
    r"ubuntu[-:]?20\.?04|focal": (3, 8),
    r"debian:(?:11|bullseye)": (3, 9),
    r"ubuntu[-:]?18\.?04|bionic": (3, 6),
}
