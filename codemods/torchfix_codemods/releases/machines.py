"""The GPUs and images that a release's wheels may have left behind."""

import re

from torchfix.api import release
from torchfix_codemods.releases.table import Torch

# By compute capability: what schedulers and clouds call them.
GPUS = {
    "3.7": r"k80|p2\.\d*xlarge",
    "5.2": r"m[46]0|g3s?\.\d*xlarge",
    "6.0": r"p100",
    "6.1": r"p40?|(?:gtx_?)?1080_?ti|titan_?xp",
    "7.0": r"v100s?|volta(?:\d+gb)?|p3(?:dn)?\.\d+xlarge",
}
# By their glibc. Lambda's Python images are on Amazon Linux 2 up to 3.11.
IMAGES = {
    "2.17": r"centos:?7|manylinux2014",
    "2.23": r"ubuntu[-:]?16\.04",
    "2.26": r"amazonlinux:2(?!\d)|lambda[/-]python:3\.(?:[89]|1[01])(?!\d)",
    "2.27": r"ubuntu[-:]?18\.04",
}


def old_glibc(image: str, wanted: Torch) -> str | None:
    found = (glibc for glibc, name in IMAGES.items() if re.search(name, image))
    return next((glibc for glibc in found if release(glibc) < release(wanted.glibc)), None)
