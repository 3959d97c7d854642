"""The optimisers of `torch.optim`, and the text of a file that may give one a set."""

from torchfix.api import InCode, Uses

OPTIMIZERS = (
    *("ASGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "LBFGS", "Muon"),
    *("NAdam", "Optimizer", "RAdam", "RMSprop", "Rprop", "SGD", "SparseAdam"),
)
QUALIFIED = [f"torch.optim.{name}" for name in OPTIMIZERS]

# An imported subclass may have any name, in a file that never names torch. Each repeat is
# bounded, so that a long line of data takes no longer than its length.
SIGNS_OF_OPTIMIZER = (
    InCode(
        r"optim(?:\b|_|s|i[sz]ers?(?![\w ]*\w \w))",  # Not "optimal", nor the word in a sentence.
        r"lr ?=",
        r"set\(.{0,200}param",
        # Not a set of their names, which many models have.
        r"\{(?!\s*(\w+) for \1, \w+ in [\w.]+named_)[^:{}]{1,200}\sfor\s.{0,200}param",
        "add_param_group",
    ),
    Uses(*QUALIFIED),
)
# A file that only defines an optimiser has none of these, and is spared the analysis.
SIGNS_OF_SET_OR_CALL = (
    InCode(
        r"set(?<!\wset)(?:[(\[.]|(?<=: set))",
        r"Set\[",
        r"\{[^:{}]{1,200}\sfor\s",
        r"\{(?<=[(= ]\{)(?:\*\w|\s*[\w.]+,|[\w.]+\}\s*[,)\n])",
        r"keys\(\) ?[-|&^]",
        "add_param_group",
        r"getattr\(.{0,200}optim",
        r"opt\w* ?= ?[\w.]+\(",
        r"__init__\(\s*[\w.]+\(",
        r"\((?!\s*self\b|\s*lr\b)(?:[^()]|\([^()]{0,200}\)){1,200}\blr ?=",
        r"\(\s*(?!self\.|len\()[\w.]+\((?:model|net|self)\b",
    ),
    Uses(*(name for name in QUALIFIED if not name.endswith(".Optimizer"))),
)
