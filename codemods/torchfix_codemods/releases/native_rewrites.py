"""What takes the place of the C++ names that PyTorch's headers have lost."""

from typing import NamedTuple

_CONTEXT = "<ATen/cuda/CUDAContext.h>"
_ALLOCATOR = "<c10/cuda/CUDACachingAllocator.h>"
_CACHE = "c10::cuda::CUDACachingAllocator"
_DIVISION = "<ATen/ceil_div.h>"
_COMPARISONS = [f"CHECK_{kind}" for kind in ("EQ", "NE", "LT", "LE", "GT", "GE", "NOTNULL")]
_NAMESAKE = "check that it is not another library's macro"
_THROWS = "it now throws `c10::Error`, and no `else` may follow it"
_OF_ATEN = "it now throws `c10::Error`, and every build needs its header"
_TOO_NEW = "it does not compile before torch 1.11"
_HEADER = "every build needs its header"
# glog has these too.
GENERIC_MACROS = (*_COMPARISONS, *(f"D{name}" for name in _COMPARISONS))


class Rewrite(NamedTuple):
    name: str
    needs: str  # The first release that has it.
    doubt: str | None  # Why it is unsafe. None only if the old name was defined as the new one.
    header: str | None = None
    takes: int | None = None  # The number of arguments of the old call, where that matters.
    drops: int | None = None  # The position of the one that the new call lacks.
    first: str = ""  # A new first argument.


REWRITES = {
    "AT_CHECK": Rewrite("TORCH_CHECK", "1.2", None),
    "AT_WARN": Rewrite("TORCH_WARN", "1.2", None),
    "AT_INDEX_ERROR": Rewrite("TORCH_CHECK_INDEX", "1.2", "it is a bare `if`", first="false"),
    "AT_DISPATCH_ALL_TYPES_AND_HALF": Rewrite(
        "AT_DISPATCH_ALL_TYPES_AND", "1.1", "it may take only a `ScalarType`", first="at::kHalf"
    ),
    **{name: Rewrite(f"TORCH_{name}", "1.13", _NAMESAKE) for name in GENERIC_MACROS},
    "THAssert": Rewrite("TORCH_CHECK", "1.2", _THROWS),
    # With more arguments, the message of these three is a format of `printf`.
    "THAssertMsg": Rewrite("TORCH_CHECK", "1.2", _THROWS, takes=2),
    "THArgCheck": Rewrite("TORCH_CHECK", "1.2", _THROWS, takes=3, drops=1),
    "THError": Rewrite("TORCH_CHECK", "1.2", _THROWS, takes=1, first="false"),
    "THCudaCheck": Rewrite("AT_CUDA_CHECK", "1.1", _OF_ATEN, _CONTEXT),
    # Earlier releases have the macro, but do not export the function that it calls.
    "THCublasCheck": Rewrite("TORCH_CUDABLAS_CHECK", "1.11", _TOO_NEW, _CONTEXT),
    "THCCeilDiv": Rewrite("at::ceil_div", "1.11", _TOO_NEW, _DIVISION),
    "THCRoundUp": Rewrite("at::round_up", "1.11", _TOO_NEW, _DIVISION),
    "THCudaMalloc": Rewrite(f"{_CACHE}::raw_alloc", "1.1", _HEADER, _ALLOCATOR, 2, 0),
    "THCudaFree": Rewrite(f"{_CACHE}::raw_delete", "1.1", _HEADER, _ALLOCATOR, 2, 0),
    "THCState_getCurrentStream": Rewrite(
        "at::cuda::getCurrentCUDAStream", "1.1", _HEADER, _CONTEXT, 1, 0
    ),
    "THCState_getCurrentBlasHandle": Rewrite(
        "at::cuda::getCurrentCUDABlasHandle", "1.1", _HEADER, _CONTEXT, 1, 0
    ),
}

# What is left of a header of TH, by its start. The others only go.
SUCCESSORS = {"<THC/THCNumerics": "<ATen/NumericUtils.h>", "<THC": _CONTEXT}

# By a pattern for the key. The first match counts.
ADVICE = {
    r"TH\w+Blas_.*|<THC/THCBlas.h>": "use `at::addmm_out`, `at::bmm_out` or `at::cuda::blas::gemm`",
    r"THCState": "drop it, and ask `at::cuda` for the stream or the handle",
    r"THCAssertSameGPU": "use `at::checkAllSameGPU`",
    r"THCNumerics|<THC/THCNumerics.cuh>": "use the operators, and the functions of `std`",
    r"TH\w*(Tensor|Storage).*": "use `at::Tensor` and its methods",
    r"TH(ArgCheck|Assert.*|Error)|AT_INDEX_ERROR": "use `TORCH_CHECK`, in braces and without `%`",
    r"AT_PRIVATE_CASE_TYPE.*": "use `AT_DISPATCH_CASE` inside `AT_DISPATCH_SWITCH`",
    r"\.is_variable": "every tensor is one, so drop the test",
    r"(at::|\.)(symeig|eig|solve|lstsq|qr|cholesky|matrix_rank)": "use one of `at::linalg_*`",
    r"<ATen/NamedTensor.*|::Dimname.*": "named tensors are gone, so drop the code for them",
}
