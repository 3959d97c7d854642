"""C++ and CUDA files are treated like any other file."""

import pytest

from findings import records, verdicts
from harness import FIXTURES, contents, torchfix, write

INCLUDE = "#include <ATen/ATen.h>\n"
CHECK = INCLUDE + "void f(int n) {\n  AT_CHECK(n);\n}\n"
DISPATCH = 'AT_DISPATCH_ALL_TYPES(x.type(), "f", g);'
NESTED = "#define OK(a) AT_CHECK(a)\n#define BOTH(a) OK(a); OK(a)\n"
WAYS_OF_SAVING = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-8": lambda data: "// größer 大\n".encode() + data,
    "latin-1": lambda data: "// größer\n".encode("latin-1") + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "no-final-newline": lambda data: data.removesuffix(b"\n"),
}


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
@pytest.mark.parametrize(
    "case", ["TOR801/unsafe_kernel", "TOR801/fix_checks", "TOR802/fix_dispatch"]
)
def test_the_way_of_saving_changes_nothing(tmp_path, case, way):
    before, after = (
        {name: WAYS_OF_SAVING[way](data) for name, data in contents(FIXTURES / side / case).items()}
        for side in ("before", "after")
    )
    torchfix(write(tmp_path, before), "--fix", "--unsafe-fixes")
    assert contents(tmp_path) == after


@pytest.mark.parametrize(("target", "count"), [("2.12", 0), ("2.13", 1)])
def test_only_what_the_target_lacks_is_reported(tmp_path, target, count):
    write(tmp_path, {"a.cpp": "#include <ATen/NamedTensorUtils.h>\n"})
    assert torchfix(tmp_path, "--target", target).out.count("TOR801") == count


def test_noqa_is_written_as_a_comment_of_the_language(tmp_path):
    torchfix(write(tmp_path, {"a.cpp": CHECK}), "--add-noqa")
    assert (tmp_path / "a.cpp").read_text() == CHECK + "// torchfix: noqa: TOR801\n"
    assert torchfix(tmp_path).status == 0


def test_a_stale_noqa_goes_and_its_words_stay(tmp_path):
    write(tmp_path, {"a.cpp": INCLUDE + "int n;  // noqa: TOR801 rows\n"})
    torchfix(tmp_path, "--fix", "--extend-select", "TOR701")
    assert (tmp_path / "a.cpp").read_text() == INCLUDE + "int n;  // rows\n"


def test_the_hook_takes_native_source(tmp_path):
    write(tmp_path, {"a.cu": CHECK})
    assert "TOR801" in torchfix(tmp_path, "check", "--hook", "--source-only", "a.cu").out


def test_generated_source_is_left_alone(tmp_path):
    assert not records(tmp_path, "TOR801", {"a.cpp": f"/* @generated */\n{CHECK}"})


def test_a_header_is_judged_with_what_includes_it(tmp_path):
    files = {"include/checks.h": "#define POSITIVE(n) CHECK_GT(n, 0)\n"}
    user = '#include "checks.h"\n'
    assert not records(tmp_path / "alone", "TOR801", {**files, "a.cpp": user})
    assert records(tmp_path / "with torch", "TOR801", {**files, "a.cpp": INCLUDE + user})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pch.h", "#define AT_CHECK(c) if (!(c)) throw 1"),
        ("all.cpp.in", '#define AT_CHECK(c) if (!(c)) throw 1\n#include "a.cpp"'),
        ("CMakeLists.txt", "target_compile_definitions(a PRIVATE AT_CHECK=TORCH_CHECK_VALUE)"),
        ("build.sh", "g++ -D AT_CHECK=TORCH_CHECK_VALUE a.cpp"),
        ("BUILD", 'cc_library(local_defines=["AT_CHECK=TORCH_CHECK_VALUE"])'),
    ],
)
def test_a_definition_that_no_include_shows_makes_the_fix_unsafe(tmp_path, name, text):
    assert verdicts(tmp_path, "TOR801", {"a.cpp": CHECK, name: text}) == ["unsafe"]


def test_one_extensions_definition_hides_nothing_in_another(tmp_path):
    files = {"new/a.cpp": f"#define AT_CHECK TORCH_CHECK\n{CHECK}", "old/a.cpp": CHECK}
    assert [record["filename"] for record in records(tmp_path, "TOR801", files)] == ["old/a.cpp"]


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("void f() { THCudaCheck(g()); }", "unsafe"),
        ("void f() { THCudaCheck(__err); }", None),
        ("void f() { g(); AT_CHECK(a); }", "safe"),
        ("#define OTHERWISE else\nvoid f() { if (a) AT_CHECK(b); OTHERWISE g(); }", "unsafe"),
        ("void f() { if (a)\n#if A\n g();\n#else\n AT_CHECK(b);\n#endif\n ELSE g(); }", "unsafe"),
        ("#define TORCH_CHECK(...)\nvoid f() { AT_CHECK(a); }", "unsafe"),
        ('#include "generated.h"\nvoid f() { AT_CHECK(a); }', "unsafe"),
        (f"{NESTED}void f() {{ BOTH(a); }}", "safe"),
        (f"{NESTED}void f() {{ WHEN(a) BOTH(b); ELSE g(); }}", "unsafe"),
        ("#define A(a) AT_CHECK(a)\n#define B(a) A(a)\n#define A(a) B(a)", "unsafe"),
        ("#define OK(a) AT_CHECK(a)\n#define RUN(k) if (a) O##k(b); else g()", "unsafe"),
        (f"void f(at::Tensor x) {{ {DISPATCH} }}", "safe"),
        (f"void f(at::Tensor x) {{ {DISPATCH.replace('x.', 'x | x.')} }}", "unsafe"),
        (f"struct B {{ F type; }};\nvoid f(Tensor x, B b) {{ [x=b] {{ {DISPATCH} }}; }}", "unsafe"),
        (f"void f(at::Tensor x) {{ EACH(at::Scalar, x) {DISPATCH} }}", "unsafe"),
        (f"void f() {{ auto x = at::Scalar(1); {DISPATCH} }}", "unsafe"),
        (f"#include <mesh/tensor.h>\nvoid f(Tensor x) {{ {DISPATCH} }}", "unsafe"),
        (f"at::Tensor x;\n#define RUN(x) {DISPATCH}", "unsafe"),
        ("void f() { return THCudaCheck(g()); }", None),
        ("void f() { if (a) THError(b); else g(); }", None),
        ('void f() { THError("100%% full"); }', None),
        ("void f() { if (a) AT_CHECK(b); else g(); }", None),
        ("void f() { if (a) AT_WARN(b); else g(); }", None),
        ("void f() { do THAssert(a); while (b); }", None),
        ("#define OK(a) AT_CHECK(a)\nvoid f() { if (a) { OK(b); } else { g(); } }", "safe"),
        ("#define OK(a) AT_CHECK(a)\nvoid f() { if (a) OK(b); else g(); }", "unsafe"),
        ('void f(Batch<at::Tensor> b) { AT_DISPATCH_ALL_TYPES(b.type(), "f", g); }', "unsafe"),
        ("void f() { (void) THError(a); }", None),
        ("extern THCState /* Of torch. */ *state;", None),
        ('void g(at::Tensor x);\nvoid f() { AT_DISPATCH_ALL_TYPES(x.type(), "f", g); }', "unsafe"),
        (
            "struct Tensor { at::ScalarType type(); };\n"
            'void f(Tensor x) { AT_DISPATCH_ALL_TYPES(x.type(), "f", g); }',
            "unsafe",
        ),
        ("void f() { ON_CPU(x, AT_CHECK(a), g()); }", None),
        ("#define OK(a) AT_CHECK(a);\nvoid f() { if (a) OK(b) else g(); }", "unsafe"),
        (f"void f(at::Tensor x) {{ for (auto &x : all) {DISPATCH} }}", "unsafe"),
        (f"void f(at::Tensor x) {{ {{ auto [x, y] = pair; {DISPATCH} }} }}", "unsafe"),
        (f"void f(at::Tensor t) {{ auto x = t.item(); {DISPATCH} }}", "unsafe"),
        (f"struct Tensor {{ auto type() const; }};\nvoid f(Tensor x) {{ {DISPATCH} }}", "unsafe"),
        (f"void f(at::Tensor x) {{ for (auto &y : all) {DISPATCH} }}", "safe"),
        ("void f() { CHECK_EQ(a, b); }", "unsafe"),
        ("extern THCState *state;", "unsafe"),
        ('void f() { AT_DISPATCH_ALL_TYPES(load().type(), "f", g); }', "unsafe"),
    ],
)
def test_a_fix_is_safe_only_where_the_new_form_fits(tmp_path, code, verdict):
    files = {"a.cpp": f"{INCLUDE}{code}\n"}
    assert verdicts(tmp_path, "TOR8", files) == [verdict]


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("auto s = THCState_getCurrentStream(state);", "getCurrentCUDAStream().stream();"),
        ("cudaStream_t s = THCState_getCurrentStream(state);", "getCurrentCUDAStream();"),
        (
            "#ifdef GPU\n#include <THC/THCAtomics.cuh>\n#endif\n#include <torch/types.h>\n"
            "#ifdef GPU\nvoid f() { THCudaCheck(g()); }\n#endif",
            "#include <ATen/cuda/CUDAContext.h>\n#endif",
        ),
        (
            "#include <torch/types.h> /* a\n b */\nvoid f() { THCudaCheck(g()); }",
            "#include <ATen/cuda/CUDAContext.h>\n#include <torch/types.h> /*",
        ),
    ],
)
def test_what_is_written(tmp_path, code, written):
    torchfix(write(tmp_path, {"a.cpp": f"{INCLUDE}{code}\n"}), "--fix", "--unsafe-fixes")
    assert written in (tmp_path / "a.cpp").read_text()


@pytest.mark.parametrize(
    "code",
    [
        'void f(at::Tensor x) { AT_DISPATCH_ALL_TYPES(x.item().type(), "f", g); }',
        "#if PT_MINOR < 2\n#define TORCH_CHECK AT_CHECK\n#endif",
        "void f(Graph g, at::Tensor x) { at::zeros(g.num_edge_type(), x.options()); }",
        "void f(Graph g, at::Tensor x) { at::zeros(g.type(), x.options()); }",
    ],
)
def test_what_only_looks_old_is_left(tmp_path, code):
    assert not records(tmp_path, "TOR8", {"a.cpp": f"{INCLUDE}{code}\n"})


@pytest.mark.parametrize(
    ("body", "verdict"), [("AT_CHECK(a)", "unsafe"), ("do { AT_CHECK(a); } while (0)", "safe")]
)
def test_the_users_of_a_header_are_not_all_seen(tmp_path, body, verdict):
    assert verdicts(tmp_path, "TOR801", {"a.h": f"{INCLUDE}#define OK(a) {body}\n"}) == [verdict]


def test_a_build_may_define_the_name(tmp_path):
    files = {"a.cpp": CHECK, "build.py": 'flags = ["-DTORCH_CHECK(...)="]\n'}
    assert verdicts(tmp_path, "TOR801", files) == ["unsafe"]


@pytest.mark.parametrize(("namespace", "found"), [("at", ["unsafe"]), ("mesh", [])])
def test_only_pytorchs_tensor_needs_its_header(tmp_path, namespace, found):
    files = {"a.cu": f"#include <THC/THCAtomics.cuh>\nvoid f({namespace}::Tensor x);\n"}
    assert verdicts(tmp_path, "TOR806", files) == found


def test_a_source_that_another_includes_has_its_macros(tmp_path):
    files = {"a.cu": CHECK, "all.cu": '#define AT_CHECK(x)\n#include "a.cu"\n'}
    assert not records(tmp_path, "TOR801", files)


def test_c_gets_no_fix_in_cpp(tmp_path):
    source = "#include <THC/THC.h>\nvoid f() { THCudaCheck(0); }\n"
    assert verdicts(tmp_path, "TOR801", {"a.c": source}) == [None, None]


@pytest.mark.parametrize(
    "text", ["(" * 50_000, "{" * 50_000, "#if 1\n" * 2000, "#endif\n#else\n\0"]
)
def test_broken_source_hides_no_finding(tmp_path, text):
    assert len(records(tmp_path, "TOR801", {"a.cpp": CHECK + text})) == 1
