"""Packages whose releases each need one release of torch, and images whose tags hide theirs.

A package has a row only if a resolver cannot see that, or if its version is the tag of an image.
A package's row is from its `Requires-Dist` on PyPI, unless a comment names another source. Every
run imports this, since the sweep's signs are made from it.
"""

from typing import NamedTuple


class Blocker(NamedTuple):
    last_read: str  # Nothing is known of later versions, nor of those before the first step.
    steps: str  # Each is the first version that asks for another torch, and that torch.
    by_extra_before: str = "0"  # Until then, only its extras asked for torch.
    image: str = ""  # A pattern for the names of those whose tags start with its version.
    is_bound: bool = False  # A step's torch is only the newest that its versions take.
    has_later: bool = False  # There may be releases after `last_read`, so only a cap tells.


class Series(NamedTuple):
    """Images whose tags start with a version of their own, which only bounds their torch."""

    name: str  # A pattern for what comes before the colon.
    steps: str  # Each is a first version, and the newest torch from there to the next step.
    unknown_from: str = "9999"
    has_ended: bool = False


def torch_by_version(row: Blocker | Series) -> dict[str, str]:
    return dict(step.split(":") for step in row.steps.split())


def _numbered_as_torch(releases: str) -> str:
    return " ".join(f"{torch}.0:{torch}" for torch in releases.split())


# FBGEMM's table of releases, and its README for 0.3. TorchRec's docs give it the same numbers.
_FBGEMM = (
    "0.3.0:1.13 0.4.0:2.0 0.5.0:2.1 0.6.0:2.2 0.7.0:2.3 0.8.0:2.4 1.0.0:2.5 1.1.0:2.6 1.2.0:2.7 "
    "1.3.0:2.8 1.4.0:2.9 1.5.0:2.10 1.6.0:2.11 1.7.0:2.12 1.8.0:2.13 1.9.0:2.14"
)

BLOCKERS = {
    "vllm": Blocker(
        "0.36.0",
        "0.2.6:2.1 0.4.1:2.2 0.4.2:2.3 0.5.4:2.4 0.6.4:2.5 0.8.0:2.6 0.9.0:2.7 0.10.2:2.8 "
        "0.11.1:2.9 0.17.0:2.10 0.20.0:2.11 0.27.0:2.13 0.33.0:2.14",
        image=r"vllm/vllm-[\w-]+|vllm-[\w-]*release-repo|(?:containers|aws\.com)/vllm(?:-arm64)?",
    ),
    "sglang": Blocker(
        "1.0.1",
        "0.4.3.post3:2.5 0.4.5.post3:2.6 0.4.7:2.7 0.5.1:2.8 0.5.6:2.9 0.5.11:2.11 0.5.18:2.13 "
        "0.5.22:2.14 1.0.1:2.15",
        by_extra_before="0.5.3",
        image="lmsysorg/sglang",
    ),
    # Its last release, 0.18.0, names no limit. It is compiled, so it is no way out.
    "torchtext": Blocker(
        "0.17.2",
        "0.9.0:1.8 0.10.0:1.9 0.11.0:1.10 0.12.0:1.11 0.13.0:1.12 0.14.0:1.13 0.15.1:2.0 "
        "0.16.0:2.1 0.17.0:2.2",
        has_later=True,
    ),
    # Its candidates for one version ask for several releases of torch.
    "tensorrt-llm": Blocker(
        "1.4.0rc1",
        "0.9.0:2.2 0.10.0:2.4 0.15.0:2.5 0.17.0:2.7 0.21.0:2.8 1.1.0:2.9 1.2.0:2.10 1.3.0:2.14",
        image="tensorrt-llm/(?:release|devel)",
        is_bound=True,
    ),
    "fbgemm-gpu": Blocker("1.9.0", _FBGEMM),
    "torchrec": Blocker("1.9.2", _FBGEMM),
    # From its install instructions. Some releases are only on Google's and Amazon's indexes.
    "torch-xla": Blocker(
        "2.9.0", _numbered_as_torch("2.1 2.2 2.3 2.4 2.5 2.6 2.7 2.8 2.9"), has_later=True
    ),
    # From the Neuron SDK's manifest of releases. It is only on Amazon's index.
    "torch-neuronx": Blocker(
        "2.9.0", _numbered_as_torch("1.11 1.12 1.13 2.0 2.1 2.5 2.6 2.7 2.8 2.9"), has_later=True
    ),
    # From its install instructions and its import, which exits on another torch. It has ended.
    "intel-extension-for-pytorch": Blocker(
        "2.10.10",
        _numbered_as_torch("1.10 1.11 1.12 1.13 2.0 2.1 2.2 2.3 2.4 2.5 2.6 2.7 2.8 2.9 2.10"),
    ),
}

# By what follows a slash in their names. From their Dockerfiles, unless a comment says more.
SERIES = {
    "torchserve": Series(r"torchserve[\w-]*", "0:2.4", "1", has_ended=True),
    "ray-ml": Series("rayproject/ray-ml", "0:2.8", has_ended=True),
    "text-generation-inference": Series(
        "text-generation-inference", "0:2.8", "3.4", has_ended=True
    ),
    "torchelastic/examples": Series("torchelastic/examples", "0:1.9", "1", has_ended=True),
    "torchx": Series("pytorch/torchx", "0.1:1.11 0.3:1.13 0.6:2.0 0.7:2.2", "0.8"),
    "gpu-jupyter": Series("cschranz/gpu-jupyter(?!.*slim)", "1:2.1 1.7:2.6 1.10:2.9", "1.11"),
    "bionemo-framework": Series("clara/bionemo-framework", "1:2.8", "2.8"),
    # The torch that LMCache is built with, which was also vllm's at the time.
    "vllm-openai": Series("lmcache/vllm-openai", "0.3:2.11", "0.5"),
    # From their release notes.
    "primus": Series("rocm/primus", "25:2.12", "26.6"),
    "llm-d-": Series("llm-d/llm-d-(?:cuda|aws)", "0.1:2.11", "0.10"),
    # The torch of the vllm that Ray's `llm` extra asks for.
    "ray-llm": Series("rayproject/ray-llm", "2.43:2.11 2.59:2.13 2.61:2.14", "2.62"),
    # The newest torch of the vllm, sglang and tensorrt-llm that ai-dynamo's extras ask for.
    "ai-dynamo": Series(
        "ai-dynamo/(?:vllm|sglang|tensorrtllm)-runtime",
        "0.1:2.8 0.6:2.9 0.7:2.10 1.1:2.11 1.5:2.13 1.6:2.14",
        "1.7",
    ),
}
# NVIDIA's images with a month for a tag, by what follows the word where it names one.
DATED_WORDS = {"nemo": r"[:+_]?[\d${]", "tritonserver": r"""[:"'\s]"""}
