"""C++ and CUDA fixtures, compiled against real headers before and after their fixes."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import write
from proof.run import ANCIENT, NEW
from proof.torches import before_and_after, require, shell
from torchfix_codemods.releases import headers

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


def package(release):
    return next(require(release).parents[1].glob("lib/*/site-packages/torch"))


def errors(release, source, *flags):
    include = package(release) / "include"
    options = ["-w", f"-I{include}", f"-I{include}/torch/csrc/api/include", *flags]
    # A toolkit may lack the headers of cuBLAS and cuSPARSE, which their wheels have.
    libraries = f"-Xcompiler=-idirafter,{package(release).parent}/nvidia/cu13/include"
    options.append("-std=c++17" if release == ANCIENT else "-std=c++20")
    if source.suffix == ".cu":
        command = ["nvcc", libraries, "-ptx", "-o", source.with_suffix(".ptx")]
    elif "THC" in source.read_text() or "cuda/" in source.read_text():
        command = ["nvcc", libraries, "-c", "-o", source.with_suffix(".o")]
    else:
        command = ["c++", "-fsyntax-only"]
    finished = subprocess.run([*command, *options, source], capture_output=True, text=True)
    return finished.stderr if finished.returncode else None


def case(name, *marks):
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize(
    "name",
    [
        case("TOR801/fix_checks", pytest.mark.proves("TOR801")),
        case("TOR801/unsafe_kernel", needs_nvcc),
        case("TOR801/unsafe_runs_on_an_old_release", needs_nvcc),
        case("TOR802/fix_dispatch", pytest.mark.proves("TOR802")),
        case("TOR802/unsafe_own_macro"),
        case("TOR805/unsafe_factories", pytest.mark.proves("TOR805")),
        case("TOR806/unsafe_stream", pytest.mark.proves("TOR806"), needs_nvcc),
    ],
)
def test_it_compiles_only_after_the_fix(tmp_path, name):
    folders = before_and_after(tmp_path, f"before/{name}", "--unsafe-fixes")
    sources = [next(folder.glob("*.c[pu]*")) for folder in folders]
    with ThreadPoolExecutor() as pool:
        before, after = pool.map(lambda source: errors(NEW, source), sources)
    assert before
    assert after is None


def test_a_safe_fix_compiles_on_a_release_that_took_the_old_form(tmp_path):
    folders = before_and_after(tmp_path, "before/TOR802/fix_dispatch")
    with ThreadPoolExecutor() as pool:
        assert [*pool.map(lambda each: errors(ANCIENT, each / "ops.cpp"), folders)] == [None] * 2


def test_what_the_table_calls_lost_is_not_there(tmp_path):
    """Each declaration would clash with a name that PyTorch still has."""
    lost = [key for key in headers._table()["changes"] if headers.lost_in(key, "2.15")]
    include = package(NEW) / "include"
    assert len(lost) > 10_000
    assert not [key for key in lost if key[0] == "<" and (include / key[1:-1]).exists()]
    lines = ["#include <torch/all.h>"]
    for key in (key for key in lost if not key.startswith("::__has_")):  # Those are the compiler's.
        if key.startswith(("at::", "::")):
            name = key.rpartition(":")[2]
            lines.append(f"namespace at {{ int {name}; }} int *at_{name} = &at::{name};")
        elif key[0] == ".":
            name = key[1:]
            lines.append(f"struct Has_{name} {{ int {name}; }};")
            lines.append(f"struct Both_{name} : at::Tensor, Has_{name} {{}};")
            lines.append(f"auto member_{name} = &Both_{name}::{name};")
        elif key[0] != "<":
            lines.append(f"#ifdef {key}\n#error {key}\n#endif")
    write(tmp_path, {"probe.h": "\n".join(dict.fromkeys(lines)), "probe.cpp": '#include "probe.h"'})
    assert errors(NEW, tmp_path / "probe.cpp") is None


@needs_nvcc
@pytest.mark.proves("TOR803")
def test_nvcc_takes_the_architectures(tmp_path):
    version = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    if not re.search(r"release 13\.", version):
        pytest.skip("needs CUDA 13")
    program = """
from torch.utils import cpp_extension
import runpy
cpp_extension.CUDAExtension = lambda *names, **options: None
found = runpy.run_path("setup.py")
for flags in cpp_extension._get_cuda_arch_flags(), found["old_only"], found["mixed"], found["one"]:
    print(*flags)
"""
    statuses = []
    for folder in before_and_after(tmp_path, "before/TOR803/unsafe_setup", "--unsafe-fixes"):
        write(folder, {"flags.py": program, "ops.cu": ""})
        lines = shell(NEW, "python flags.py", folder).splitlines()
        commands = (["nvcc", "--dryrun", "-c", *line.split(), "ops.cu"] for line in lines)
        statuses.append(
            [subprocess.run(c, cwd=folder, capture_output=True).returncode for c in commands]
        )
    assert all(statuses[0])
    assert statuses[1] == [0] * 4


@pytest.mark.proves("TOR804")
def test_only_the_new_abi_loads(torches, tmp_path):
    source = "#include <c10/core/Device.h>\nstd::string name(c10::Device d) { return d.str(); }\n"
    program = f"""
import build, ctypes, subprocess
options = ["-std=c++20", "-shared", "-fPIC", "-I{package(NEW)}/include", "-L{package(NEW)}/lib"]
subprocess.run(["c++", *options, *build.flags, "toy.cpp", "-lc10", "-o", "toy.so"], check=True)
result = bool(ctypes.CDLL("./toy.so"))
"""
    folders = before_and_after(tmp_path, "before/TOR804/unsafe_load", "--unsafe-fixes")
    before, after = (torches.run(NEW, program, write(f, {"toy.cpp": source})) for f in folders)
    assert "undefined symbol" in before.details
    assert after.value is True
