"""Which requirements bring torch, and which hold where it has wheels."""

import re
from collections.abc import Iterable
from functools import cache

from torchfix.api import Release, release
from torchfix.api.project_files import Requirement
from torchfix_codemods.releases.table import COMPANIONS, Torch

FAMILY = ("torch", *COMPANIONS)
ON_PURPOSE = r"(?i)(?<![a-z])(min|minimum|oldest|lowest|intel[-_]?mac(os)?)(?![a-z])"
_NEED_TORCH = {
    *("torch", "torchvision", "torchmetrics", "torchaudio", "accelerate", "bitsandbytes", "kornia"),
    *("lightning", "peft", "pytorch-lightning", "sentence-transformers", "timm", "ultralytics"),
}
_PLATFORMS = [
    {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"},
    {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "aarch64"},
    {"sys_platform": "darwin", "platform_system": "Darwin", "platform_machine": "arm64"},
    {"sys_platform": "win32", "platform_system": "Windows", "platform_machine": "AMD64"},
]


def brings_torch(requirement: Requirement) -> bool:
    if requirement.role == "constraint":
        return False
    return requirement.name in _NEED_TORCH or bool({"torch", "pytorch"} & {*requirement.extras})


def is_on_purpose(requirement: Requirement) -> bool:
    name = requirement.origin.name if requirement.origin else ""
    return bool(re.search(ON_PURPOSE, f"{name} {requirement.group}"))


def wheel_of(requirement: Requirement) -> Release | None:
    """The version, where the requirement is the address of one wheel."""
    version = re.search(r"torch\w*-(\d[\d.]+)[^/]*\.whl", requirement.source)
    return release(version[1]) if version else None


def is_dropped_build(label: str, wanted: Torch) -> bool:
    """Whether it is older than every CUDA or ROCm build of the release."""
    if not (build := re.fullmatch(r"(cu(?=\d{2,3}$)|rocm(?=\d+\.\d))([\d.]+)", label)):
        return False
    offered = (other.removeprefix(build[1]) for other in wanted.builds_for(build[1]))
    return release(build[2]) < min(map(release, offered))


def applies(requirement: Requirement, pythons: Iterable[Release]) -> bool:
    """Whether its marker can hold on one of these Pythons, on a platform that has wheels."""
    return not requirement.marker or any(_holds(requirement.marker, p) for p in pythons)


@cache
def _holds(marker: str, python: Release) -> bool:
    from packaging.markers import Marker

    version = ".".join(map(str, python))
    versions = {"python_version": version, "python_full_version": f"{version}.9"}
    try:
        return "extra" in marker or any(
            Marker(marker).evaluate(
                platform | versions | {"os_name": "nt" if "win32" in platform.values() else "posix"}
            )
            for platform in _PLATFORMS
        )
    except (ValueError, KeyError, RecursionError):
        return True
