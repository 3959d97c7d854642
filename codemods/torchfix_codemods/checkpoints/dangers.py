"""Globals that can run code, or reach files and the network, while a pickle loads.

No such list is complete, which is why everything else unknown is called unreviewed.
"""

from torchfix_codemods.checkpoints.pickles import COMPUTED, Global

_MODULES = {
    *("_ctypes", "_pickle", "_posixsubprocess", "_socket", "_thread", "asyncio", "bdb"),
    *("cProfile", "cloudpickle", "code", "codeop", "commands", "ctypes", "dill", "ftplib", "http"),
    *("httpx", "imp", "importlib", "linecache", "marshal", "multiprocessing", "nt", "os", "pdb"),
    *("pickle", "pip", "pkgutil", "posix", "profile", "pty", "pydoc", "requests", "runpy"),
    *("shutil", "smtplib", "socket", "subprocess", "sys", "timeit", "urllib", "webbrowser"),
}
_BUILTINS = {
    *("__import__", "apply", "breakpoint", "compile", "delattr", "eval", "exec", "execfile"),
    *("file", "getattr", "globals", "locals", "open", "setattr", "vars"),
}
_PREFIXES = (
    *("_io.FileIO", "_io.open", "io.FileIO"),
    *("_operator.attrgetter", "_operator.call", "_operator.methodcaller", "io.open"),
    *("numpy.f2py.", "numpy.load", "numpy.testing.", "operator.attrgetter", "operator.call"),
    *("operator.methodcaller", "torch.hub.", "torch.jit.load", "torch.load"),
    *("torch.serialization.load", "torch.storage._load_from_bytes", "torch.utils.collect_env."),
    *("torch.utils.cpp_extension.", "types.CodeType", "types.FunctionType"),
)


def runs_code(name: Global) -> bool:
    # From protocol 4, a name can walk through attributes: `serialization.os.system` in `torch`.
    *path, last = name.name.split(".")
    return (
        name == COMPUTED
        or name.module.partition(".")[0] in _MODULES
        or (name.module == "builtins" and not _BUILTINS.isdisjoint([*path, last]))
        or any(step in _MODULES or step == "builtins" or step.startswith("__") for step in path)
        or (bool(path) and last.startswith("__"))
        or str(name).startswith(_PREFIXES)
    )
