"""What the objects of other packages are pickled as."""

import ast
import re

from torchfix.api import Binding, Code, Module, dotted
from torchfix_codemods.checkpoints.contents import (
    NUMPY_ARRAYS,
    NUMPY_DTYPES,
    NUMPY_SCALARS,
    DeadEnd,
)

ARGUMENTS = "argparse.Namespace"
STATE_DICT = "torch.nn.Module.state_dict"
MODEL = "torch.nn.Module"
OPTIMIZER = "torch.optim.Optimizer"


def _set(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + name for name in text.split())


# What a method of this name returns, whatever it is called on.
METHODS = {"numpy": NUMPY_ARRAYS}
PLAIN_METHODS = _set("""
    as_posix decode format get_state getstate hexdigest isoformat item join keys lower numel size
    strftime strip timestamp tolist total_seconds upper
""")
PLAIN_ATTRIBUTES = _set("""
    __name__ day days device hour minute month nbytes ndim second seconds shape size stem suffix
    value year
""")
SAME_OBJECT = _set("""
    bfloat16 clone copy cpu cuda detach double eval float half items requires_grad_ to train values
""")
COPIES = _set("dict list max min reversed round set sorted sum tuple", "builtins.") | _set("""
    collections.Counter collections.OrderedDict dataclasses.replace
""")

_PATHS = "pathlib.PosixPath pathlib.WindowsPath"
_OMEGACONF = """
    omegaconf.dictconfig.DictConfig omegaconf.listconfig.ListConfig omegaconf.nodes.AnyNode
    omegaconf.base.ContainerMetadata omegaconf.base.Metadata collections.defaultdict typing.Any
    builtins.dict builtins.int builtins.list
"""
_SCALARS = f"{NUMPY_DTYPES} {NUMPY_SCALARS}"
_ARRAYS = f"{_SCALARS} {NUMPY_ARRAYS}"  # What is taken from an array is often a scalar.
_BIT_GENERATOR = f"""
    {_ARRAYS} numpy.random._pickle.__bit_generator_ctor numpy.random.bit_generator.SeedSequence
    numpy.random.bit_generator.__pyx_unpickle_SeedSequence
"""
# Each gives a scalar, or with an axis an array.
_REDUCTIONS = r"numpy\.(nan)?(argmax|argmin|average|max|mean|median|min|prod|std|sum|var)"
_MAKES_ARRAYS = """
    abs arange argsort array asarray clip concatenate cumsum empty empty_like exp eye frombuffer
    fromfile full full_like hstack linspace loadtxt log ndarray ones ones_like random.get_state
    random.permutation reshape round sort sqrt stack transpose unique vstack zeros zeros_like
"""
# A pattern for the function or class that is called, and the entries that its result needs.
_RESULTS = {
    r"(builtins\.(bool|bytes|bytearray|complex|float|int|len|repr|str|abs|any|all))": "",
    r"(math|time|os|json|yaml|hashlib|socket|platform)\..*|random\.[a-z]\w*": "",
    r"omegaconf\.OmegaConf\.to_(container|yaml)|numpy\.(shape|ndim|size)": "",
    r"(config)?argparse\.Namespace": ARGUMENTS,
    r"builtins\.(frozenset|range|slice)|decimal\.Decimal|fractions\.Fraction": r"\g<0>",
    r"collections\.(defaultdict|deque)|array\.array|random\.Random": r"\g<0>",
    r"types\.SimpleNamespace": r"\g<0>",
    r"datetime\.(date|datetime|time|timedelta)(\.\w+)?": r"datetime.\1",
    r"datetime\.(timezone(\.utc)?|UTC)": "datetime.timezone datetime.timedelta",
    r"pathlib\.Path(\.\w+)?": _PATHS,
    r"pathlib\.PurePath": _PATHS.replace(".", ".Pure"),
    r"pathlib\.(Pure)?(Posix|Windows)Path": r"\g<0>",
    r"uuid\.(UUID|uuid\d)": "uuid.UUID",
    r"torch\.__version__": "torch.torch_version.TorchVersion",
    r"omegaconf\.(\w+\.)?(DictConfig|ListConfig|OmegaConf\.\w+)|hydra\.compose": _OMEGACONF,
    r"numpy\.random\.(default_rng|Generator)": f"""{_BIT_GENERATOR} numpy.random._pcg64.PCG64
        numpy.random._pickle.__generator_ctor numpy.random._generator.Generator""",
    r"numpy\.random\.RandomState": f"""{_BIT_GENERATOR} numpy.random._mt19937.MT19937
        numpy.random._pickle.__randomstate_ctor numpy.random.mtrand.RandomState""",
    rf"numpy\.(bool_|double|generic|(complex|float|u?int)\d+)|{_REDUCTIONS}": _SCALARS,
    rf"numpy\.({'|'.join(_MAKES_ARRAYS.split())})": _ARRAYS,
    r"torch\.(nn\.(parameter\.)?Parameter|Size|\w*Tensor|nn\.Module\.state_dict)": "",
    r"torch\.(?!load$|compile$|jit\.|hub\.)([a-z_]\w*\.)*[a-z_]\w*": "",
}
_PATTERNS = [(re.compile(pattern), names) for pattern, names in _RESULTS.items()]

_ATTENTION = "torch.nn.MultiheadAttention torch.nn.modules.linear.NonDynamicallyQuantizableLinear"
_LAYER = (
    f"{_ATTENTION} torch.nn.Dropout torch.nn.LayerNorm torch.nn.Linear torch.nn.functional.relu"
)
# The layers that a layer makes for itself.
INNER_LAYERS = {
    "MultiheadAttention": _ATTENTION,
    "TransformerEncoderLayer": _LAYER,
    "TransformerDecoderLayer": _LAYER,
    "TransformerEncoder": "torch.nn.ModuleList",
    "TransformerDecoder": "torch.nn.ModuleList",
    "Transformer": f"""{_LAYER} torch.nn.ModuleList torch.nn.TransformerEncoder
        torch.nn.TransformerDecoder torch.nn.TransformerEncoderLayer
        torch.nn.TransformerDecoderLayer""",
}

_DICT_SUBCLASS = DeadEnd("a `{}` (a subclass of `dict`)", "save it as plain dicts")
_DEAD_ENDS = {
    r"torch\.optim\.(\w+\.)*[A-Z]\w*": DeadEnd(
        "an optimiser or scheduler object", "save its `state_dict()`"
    ),
    r"(easydict|addict|munch|attrdict|box|yacs\.config)\.\w+": _DICT_SUBCLASS,
}
# For a class of the project, by its base.
_DEAD_BASES = _DEAD_ENDS | {
    r"builtins\.dict|collections\.(Counter|OrderedDict|defaultdict)|typing\.Dict": _DICT_SUBCLASS,
    r"builtins\.list|typing\.List|collections\.deque": DeadEnd(
        "a `{}` (a subclass of `list`)", "save `list(...)` of it"
    ),
}
FILLED = {
    "collections.defaultdict": DeadEnd(
        "a filled `defaultdict`", "save `dict(...)` of the `defaultdict`"
    ),
    "collections.deque": DeadEnd("a `deque`", "save `list(...)` of the `deque`"),
}


_FROM_TIMES = {
    "-": "datetime.timedelta",
    "astimezone": "datetime.timezone",
    "date": "datetime.date",
    "time": "datetime.time",
}


def entries_for(called: str) -> list[str] | None:
    """None if it is not known what the call returns."""
    for pattern, names in _PATTERNS:
        if match := pattern.fullmatch(called):
            return match.expand(names).split()
    return None


def dead_end(name: str, subclass: str | None = None) -> DeadEnd | None:
    for pattern, found in (_DEAD_BASES if subclass else _DEAD_ENDS).items():
        if re.fullmatch(pattern, name):
            return found._replace(what=found.what.format(subclass or name.rpartition(".")[2]))
    return None


def is_numpy(called: str) -> bool:
    return " ".join(entries_for(called) or ()) in (_SCALARS, _ARRAYS)


def result_of(called: str, call: ast.AST) -> str:
    """The name that stands for what a call of it returns."""
    if isinstance(call, ast.Call) and re.fullmatch(_REDUCTIONS, called):
        return NUMPY_ARRAYS if call.args[1:] or call.keywords else called
    return called


def keeps_kind(made_by: object, member: str) -> bool:
    """Whether a member of the result needs the same entries, as `path.parent` does."""
    if not isinstance(made_by, str):
        return False
    if made_by.startswith("pathlib."):
        return member in _set("absolute expanduser joinpath parent resolve with_name with_suffix")
    if made_by.startswith("datetime."):
        return member in ("astimezone", "replace")
    return is_numpy(made_by) or made_by.startswith("omegaconf.")


def derived(made_by: object, member: str) -> str | None:
    """What else the result of a method, or of `-`, holds."""
    return _FROM_TIMES.get(member) if str(made_by).startswith("datetime.date") else None


def known_by_use(code: Code) -> str | None:
    """What a variable that cannot be followed is, by the methods that its function calls on it."""
    module, node = code.module, code.node
    if not (name := dotted(node)):
        return None
    return module.fact(_known_by_use, name, *module.reaching_name(name, node).bindings)


def _known_by_use(module: Module, name: str, *bindings: Binding) -> str | None:
    used = set()
    last = name.rpartition(".")[2]
    for use in module.reads(name, bindings[0].node) if bindings else module.uses(last):
        holder = module.tree.parent(use)
        if isinstance(holder, ast.Attribute) and dotted(use) == name:
            if holder.attr == "param_groups" or module.call_of(holder):
                if module.reaching(use).bindings == [*bindings]:
                    used.add(holder.attr)
    if "param_groups" in used or used >= {"step", "zero_grad"}:
        return OPTIMIZER
    return None if used.isdisjoint(("eval", "named_parameters", "parameters")) else MODEL
