"""Pins, indexes and images in text that no parser reads, a team's own images, and blockers."""

import json
import os

import pytest

from harness import CASES, FIXTURES, SET, contents, copy_case, git, torchfix, use_rules, write
from torchfix.api import TextRule
from torchfix_codemods.releases.blockers import BLOCKERS, torch_by_version
from torchfix_codemods.rules import all_rules

IMAGE = "pytorch/pytorch:2.1.0-cuda12.1-cudnn8-runtime"
TF = f'image = "{IMAGE}"\n'
NOX = 'def tests(session):\n    session.install("torch==2.1.0")\n'
NOTEBOOK = json.dumps(
    {"cells": [{"cell_type": "code", "source": ["import os\n", "%pip install torch==2.1.0"]}]},
    indent=1,
)
OWN = """[tool.torchfix.images]
"acme/base" = { torch = "2.2" }
"acme/base:v5*" = { torch = "2.15" }
"acme/slim" = { python = "3.10" }
"""
SWEPT_CASES = [case for case in CASES if case.endswith(("other_text", "report_blockers"))]


def records(directory, files, *options):
    result = torchfix(write(directory, files), "--output-format", "json", *options)
    assert result.status != 2, result.err
    return json.loads(result.out)


def found(directory, files, *options):
    return [
        f"{record['filename']}:{record['location']['row']} {record['code']}"
        for record in records(directory, files, *options)
    ]


@pytest.mark.parametrize("case", SWEPT_CASES)
def test_signs_hide_nothing(case, tmp_path, monkeypatch):
    """Each line is tried alone, since another line's sign would have the file swept."""
    files = {}
    for name, data in contents(FIXTURES / "before" / case).items():
        if not name.endswith((".py", ".ipynb", ".toml")):
            files |= {f"{n}/{name}": line for n, line in enumerate(data.splitlines())}
    with_signs = found(tmp_path, files)
    assert with_signs
    sweeps = [rule for rule in all_rules() if isinstance(rule, TextRule) and rule.signs]
    use_rules(monkeypatch, [r._replace(signs=("",)) if r in sweeps else r for r in all_rules()])
    assert found(tmp_path, {}) == with_signs


@pytest.mark.parametrize("case", SWEPT_CASES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_way_of_saving_changes_nothing(case, encoding, tmp_path):
    clean = torchfix(copy_case(case, tmp_path)).out
    saved = {
        name: data.decode().replace("\n", "\r\n").encode(encoding)
        for name, data in contents(tmp_path).items()
        if not name.endswith(".py")
    }
    assert torchfix(write(tmp_path, saved)).out == clean


def test_what_is_not_text_is_passed_over(tmp_path):
    files = {
        "model.bin": b"\x80\0" + TF.encode(),
        "late.bin": TF.encode() + b"\n" * 20_000 + b"\0",
        "huge.tf": TF + "\n" * 1_000_000,
        "broken.ps1": b"\xff\xfe" + TF.encode("utf-16-le") + b"\0",
        "latin.tf": b"# \xe9\n" + TF.encode(),
        "diagram.excalidraw": TF,
        "fix.0001": f"--- a\n+++ b\n@@ -1 +1 @@\n-{TF}",
    }
    files |= {f"data/{number}.json": f'["{IMAGE}"]' for number in range(1001)}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.tf")
        os.symlink("nothing", tmp_path / "link.tf")
    assert found(tmp_path, files) == ["latin.tf:2 TOR602"]


@pytest.mark.parametrize("lines", [0, 1500, 6000])
@pytest.mark.parametrize("name", ["install.sh", "all.yaml"])
def test_a_long_project_file_is_swept(tmp_path, name, lines):
    filler = f"  # {'é' * 96}\n" * lines
    text = f"TAG=2.1.0\n{filler}  run pytorch/pytorch:$TAG\n{filler}  run {IMAGE}"
    assert found(tmp_path, {name: text}) == [f"{name}:{at} TOR602" for at in (1, 2 * lines + 3)]


@pytest.mark.parametrize("case", SWEPT_CASES)
def test_sweeping_only_near_the_words_hides_nothing(case, tmp_path, monkeypatch):
    whole = torchfix(copy_case(case, tmp_path), "-n", "-j1").out
    monkeypatch.setattr("torchfix_codemods.jobs.unparsed.live_text._LONG", 0)
    monkeypatch.setattr("torchfix_codemods.jobs.unparsed.live_text.REACH", 300)
    assert torchfix(tmp_path, "-n", "-j1").out == whole


def test_a_named_file_of_another_format_is_not_taken_for_python(tmp_path):
    files = {"main.tf": "a {\n", "Jenkinsfile": "pipeline {}\n", "train.tpl": SET}
    assert found(tmp_path, files, *files) == ["train.tpl:3 TOR504"]


def test_a_named_file_is_swept_and_python_stays_python(tmp_path):
    script = f"{SET}{TF}"
    files = {"main.tf": f"{{\n{TF}", "train": script}
    assert found(tmp_path, files) == ["main.tf:2 TOR602"]
    assert found(tmp_path, {}, "main.tf") == ["main.tf:2 TOR602"]
    assert found(tmp_path, {}, "train") == ["train:3 TOR504", "train:4 TOR602"]


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": f"ARG BASE={IMAGE}\nFROM $BASE\n"},
        {"a.sh": "TORCH_VERSION=2.1.0\npip install torch==${TORCH_VERSION}\n"},
        {"a.yaml": f"image: {IMAGE}\n"},
        {"setup.py": 'from setuptools import setup\n\nsetup(install_requires=["vllm==0.6.3"])\n'},
        {"a.py": '# /// script\n# dependencies = ["torch==2.1.0"]\n# ///\n'},
        {"Justfile": f"IMAGE := '{IMAGE}'\na:\n  docker run {{{{IMAGE}}}}\n  docker pull $IMAGE\n"},
    ],
)
def test_no_finding_appears_twice(tmp_path, files):
    assert len(found(tmp_path, files)) == 1


def test_noqa(tmp_path):
    files = {
        "a.tf": f"# noqa: TOR602\n{TF}{TF}",
        "a.go": f'var a = "{IMAGE}" // # noqa: TOR602\nvar b = "{IMAGE}"\n',
        "noxfile.py": NOX,
        "a.ipynb": NOTEBOOK,
    }
    expected = ["a.go:2", "a.ipynb:2", "a.tf:3", "noxfile.py:2"]
    assert found(tmp_path, files) == [f"{place} TOR602" for place in expected]
    assert torchfix(tmp_path, "--add-noqa").status == 0
    assert found(tmp_path, {}, "--extend-select", "stale-noqa") == []
    assert (tmp_path / "a.go").read_text().endswith("\n// # torchfix: noqa: TOR602\n")


def test_no_comment_is_added_to_json(tmp_path):
    text = f'{{"image": "{IMAGE}"}}\n'
    result = torchfix(write(tmp_path, {"a.json": text}), "--add-noqa")
    assert "use per-file-ignores" in result.err
    assert (tmp_path / "a.json").read_text() == text


def test_baseline_takes_them_and_drops_them(tmp_path):
    torchfix(write(tmp_path, {"a.tf": TF, "a.ipynb": NOTEBOOK}), "--write-baseline", "base")
    assert found(tmp_path, {"b.tf": TF}, "--baseline", "base") == ["b.tf:1 TOR602"]
    torchfix(write(tmp_path, {"a.tf": "\n"}), "--baseline", "base", "--prune-baseline")
    listed = (tmp_path / "base").read_text()
    assert ("a.ipynb TOR602" in listed, "a.tf" in listed) == (True, False)


def test_changed_exclude_and_ignore(tmp_path):
    git(write(tmp_path, {"old.tf": TF}), "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "old")
    assert found(tmp_path, {"new.tf": TF}, "--changed", "HEAD") == ["new.tf:1 TOR602"]
    assert found(tmp_path, {}, "--exclude", "new.tf") == ["old.tf:1 TOR602"]
    assert found(tmp_path, {"a.py": ""}, "--ignore", "torch-pin-in-text") == []


def test_sarif_places_a_magic_in_the_json(tmp_path):
    out = torchfix(write(tmp_path, {"a.ipynb": NOTEBOOK}), "--output-format", "sarif").out
    (result,) = json.loads(out)["runs"][0]["results"]
    line = result["locations"][0]["physicalLocation"]["region"]["startLine"]
    assert "%pip" in NOTEBOOK.splitlines()[line - 1]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Dockerfile", "FROM r.io:5000/acme/base:v4\n", ["1 TOR602"]),
        ("Dockerfile", "FROM acme/base:v5.1\n", []),
        ("Dockerfile", "FROM notacme/base:v4\n", []),
        ("Dockerfile", "FROM acme/slim:1\nRUN pip install torch\n", ["1 TOR601"]),
        ("Dockerfile", "FROM acme/slim:1\nRUN pip install ruff\n", []),
        ("values.yaml", "image:\n  repository: acme/base\n  tag: stable\n", ["3 TOR602"]),
        ("Jenkinsfile", "agent { docker { image 'acme/base:v4' } }\n", ["1 TOR602"]),
    ],
)
def test_own_images(tmp_path, name, text, expected):
    files = {"pyproject.toml": OWN, name: text}
    assert found(tmp_path, files) == [f"{name}:{each}" for each in expected]


def test_own_image_is_the_torch_of_today(tmp_path):
    files = {"pyproject.toml": OWN, "a.py": "import torch\n\ntorch.cuda.amp.GradScaler()\n"}
    assert records(tmp_path, files)[0]["fix"]["applicability"] == "safe"
    files = {"Dockerfile": "FROM acme/base:v4\n"}
    assert records(tmp_path, files, "a.py")[0]["fix"]["applicability"] == "unsafe"


@pytest.mark.parametrize(
    "entry",
    ['"a/b" = "2.4"', '"a/b" = {torch = 2.4}', '"a/b" = {cuda = "12"}', '"*" = {torch = "2"}'],
)
def test_invalid_images_setting(tmp_path, entry):
    files = {"pyproject.toml": f"[tool.torchfix.images]\n{entry}\n"}
    result = torchfix(write(tmp_path, files))
    assert (result.status, "images must be a table" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"requirements.txt": "torch==2.4.0\nvllm\n"}, "`vllm` holds torch back too"),
        ({"requirements.txt": "torch==2.4.0\nsglang>=0.5,<1\n"}, "pin of sglang"),
        ({"a.sh": "pip install torch==2.4.0\nsrun pip install vllm==0.6.3\n"}, "`vllm==0.6.3` on"),
        (
            {"pyproject.toml": OWN, "Dockerfile": "FROM acme/slim:1\nRUN pip install torch==2.4.0"},
            "the image `acme/slim:1`",
        ),
    ],
)
def test_pin_beside_a_blocker_stays(tmp_path, files, named):
    result = torchfix(write(tmp_path, files), "--fix", "--unsafe-fixes")
    assert named in result.out + result.err
    assert contents(tmp_path) == {name: text.encode() for name, text in files.items()}


@pytest.mark.parametrize(
    ("pin", "target", "is_blocked"),
    [
        ("vllm", "2.14", False),
        ("vllm<0.33", "2.14", True),
        ("sglang", "2.15", False),
        ("sglang", "2.16", True),
    ],
)
def test_blockers_are_judged_by_the_target(tmp_path, pin, target, is_blocked):
    expected = ["requirements.txt:1 TOR603"] * is_blocked
    assert found(tmp_path, {"requirements.txt": pin}, "--target", target) == expected


def test_plan_says_what_holds_a_sub_project_back(tmp_path):
    files = {"a/requirements.txt": "torch\nvllm==0.6.3\n", "a/x.py": "", "a/main.tf": TF}
    plan = json.loads(torchfix(write(tmp_path, files), "plan", "--output-format=json").out)
    (own,) = (each for each in plan["sub_projects"] if each["path"] == "a")
    holds = sorted((hold["kind"], hold["filename"]) for hold in own["held_back"])
    assert holds == [("a package", "a/requirements.txt"), ("an image", "a/main.tf")]


@pytest.mark.parametrize("opening", ["/* x", "<!-- {# ", "cat <<EOF\n-x"])
@pytest.mark.parametrize("name", ["a.tf", "a.ts"])
def test_many_openings_that_are_never_closed(tmp_path, name, opening):
    assert found(tmp_path, {name: TF + f"{opening}\n" * 30_000}) == [f"{name}:1 TOR602"]


HABANA = "vault.habana.ai/gaudi-docker/1.19.0/ubuntu22.04/habanalabs"


@pytest.mark.parametrize("name", ["Dockerfile", "run"])
@pytest.mark.parametrize(
    ("image", "holds"),
    [
        (f"{HABANA}/pytorch-installer-2.5.1:latest", "2.5.1"),
        (f"{HABANA}/pytorch-upstream-installer-2.7.1:latest", "2.7.1"),
        (f"{HABANA}/pytorch-installer-2.15.0:latest", None),
        (f"{HABANA}/tensorflow-installer-tf-cpu-2.9.1:latest", None),
        ("mcr.microsoft.com/azureml/curated/acpt-pytorch-2.2-cuda12.1:9", "2.2"),
        ("acme/pytorch-app-1.2:latest", None),
        ("nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.4.0-efa", "2.11 or older"),
        ("nvcr.io/nvidia/ai-dynamo/tensorrtllm-runtime:1.6.1", "2.14 or older"),
        ("nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0", None),
        ("nvcr.io/nvidia/ai-dynamo/vllm-runtime:my-tag", None),
        ("nvcr.io/nvidia/ai-dynamo/kubernetes-operator:1.4.0", None),
        ("nvcr.io/nvidia/tensorrt-llm/release:1.2.0rc6.post1", "2.10 or older"),
        ("torchelastic/examples:0.2.0", "1.9 or older"),
        ("torchelastic/kubernetes:0.1.0", None),
        ("ghcr.io/pytorch/torchx:0.4.0", "1.13 or older"),
        ("ghcr.io/pytorch/torchx:0.8.0dev0", None),
        ("rocm/primus:v25.11", "2.12 or older"),
        ("rocm/primus:v26.9", None),
        ("ghcr.io/llm-d/llm-d-cuda:v0.9.0", "2.11 or older"),
        ("ghcr.io/llm-d/llm-d-routing-sidecar:v0.9.0", None),
        ("rayproject/ray-llm:2.60.0-py312-cu130", "2.13 or older"),
        ("cschranz/gpu-jupyter:v1.6_cuda-11.8_ubuntu-22.04_python-only", "2.1 or older"),
        ("cschranz/gpu-jupyter:v1.6_cuda-11.8_ubuntu-22.04_slim", None),
        ("nvcr.io/nvidia/clara/bionemo-framework:2.2", "2.8 or older"),
        ("lmcache/vllm-openai:v0.3.9post2", "2.11 or older"),
        ("public.ecr.aws/q9t5s3a7/vllm-cpu-release-repo:v0.8.5.post1", "2.6"),
        ("public.ecr.aws/deep-learning-containers/vllm:0.14.0-gpu-py312-ec2", "2.9"),
    ],
)
def test_what_an_image_holds(tmp_path, name, image, holds):
    said = [record["message"] for record in records(tmp_path, {name: f"FROM {image}\n"})]
    assert said == [f"the image `{image}` holds torch {holds}, not 2.15"] * bool(holds)


@pytest.mark.parametrize("name", ["a.sh", "Justfile"])
@pytest.mark.parametrize(
    ("pin", "needs"),
    [
        ("torchrec==0.3.2", "1.13"),
        ("fbgemm_gpu==1.0.0", "2.5"),
        ("fbgemm-gpu==2025.1.1", None),
        ("torch-neuronx==2.1.2.2.2.*", "2.1 or older"),
        ("torch-neuronx>=2.1", None),
        ("torch-neuronx==2.10.0", None),
        ("torch_xla[tpu]~=2.6.0", "2.6 or older"),
        ("torch_xla", None),
        ("intel_extension_for_pytorch==2.1.100+cpu", "2.1"),
        ("tensorrt_llm==1.3.0rc14", "2.14 or older"),
    ],
)
def test_what_a_blocker_needs(tmp_path, name, pin, needs):
    said = [record["message"] for record in records(tmp_path, {name: f'pip install "{pin}"\n'})]
    assert said == [f"`{pin}` holds torch back: it needs torch {needs}"] * bool(needs)


@pytest.mark.parametrize("name", BLOCKERS)
def test_every_blocker_has_a_sign(tmp_path, name):
    first = next(iter(torch_by_version(BLOCKERS[name])))
    files = {
        "Justfile": f"pip install {name}[all]=={first}\n",
        "values.yaml": f"{name.replace('-', '_').upper()}_VERSION: {BLOCKERS[name].last_read}\n",
    }
    is_free = name == "sglang"
    assert found(tmp_path, files) == ["Justfile:1 TOR603", "values.yaml:1 TOR603"][: 2 - is_free]


@pytest.mark.parametrize("name", ["a.sh", "Justfile"])
@pytest.mark.parametrize(
    ("arguments", "is_old"),
    [
        ("pytorch -c pytorch", True),
        ("-y pytorch-nightly -c pytorch", True),
        ("pytorch \\\n  -c nvidia --channel pytorch-nightly", True),
        ("pytorch -c conda-forge -c pytorch", False),
        ("-n pytorch faiss-cpu -c pytorch", False),
        ("pytorch && conda install faiss-cpu -c pytorch", False),
    ],
)
def test_pytorchs_conda_channels_have_ended(tmp_path, name, arguments, is_old):
    files = {name: f"conda install {arguments}\n"}
    assert found(tmp_path, files) == [f"{name}:1 TOR602"] * is_old
    assert ("ended with 2.5" in torchfix(tmp_path).out) == is_old


@pytest.mark.parametrize(
    ("name", "tag", "is_old"),
    [
        ("lmcache/vllm-openai", "2025-05-27-v1", True),
        ("lmcache/vllm-openai", "nightly-2025-08-25", True),
        ("rocm/vllm", "rocm6.4.1_vllm_0.9.1_20250702", True),
        ("lmcache/vllm-openai", "nightly-2026-12-01", False),
        ("lmcache/vllm-openai", "nightly-20240101abc", False),
        ("acme/vllm-router", "2025-05-27", False),
        ("acme/pytorch", "2.15.0-20250527", False),
    ],
)
def test_a_day_in_the_tag(tmp_path, name, tag, is_old):
    files = {
        "run": f"docker run {name}:{tag}\n",
        "values.yaml": f"repository: {name}\ntag: {tag}\n",
    }
    said = [record["message"] for record in records(tmp_path, files)]
    hides = f"the image `{name}:{tag}` hides its torch version, but is older than 2.15"
    assert said == [hides, hides] * is_old


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ("--depth 1 --branch v0.5.0 https://github.com/vllm-project/vllm.git", ["TOR603"]),
        ("https://github.com/pytorch/pytorch.git -b v2.4.0", ["TOR602"]),
        ("https://github.com/pytorch/pytorch.git -b v2.15.0", []),
        ("https://github.com/vllm-project/vllm.git && git clone -b v0.5.0 ../other.git", []),
        ("-b v0.5.0 https://github.com/acme/lstm-pytorch.git", []),
    ],
)
def test_a_cloned_release(tmp_path, arguments, codes):
    files = {"Dockerfile": f"FROM ubuntu\nRUN git clone {arguments}\n"}
    assert found(tmp_path, files) == [f"Dockerfile:2 {code}" for code in codes]


def test_a_script_that_holds_python_is_swept(tmp_path):
    text = "sh '''\npip install torch==2.4.0\npython - <<END\nimport torch\nEND\n'''\n"
    for arguments in ([], ["Jenkinsfile"]):
        result = torchfix(write(tmp_path, {"Jenkinsfile": text}), *arguments)
        assert (result.status, "Jenkinsfile:2:13: TOR602" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'NAME = "pytorch/pytorch"\nTAG = "2.1.0"\nrun(f"{NAME}:{TAG}")\n'),
        ("a.py", 'NAME = "torch"\npip_install(f"{NAME}==2.1.0")\n'),
        ("a.py", 'deploy(\n    repository="pytorch/pytorch",\n    tag="2.1.0"\n)\n'),
        ("cog.yaml", "build:\n  python_packages: [numpy, torch==2.1.0]\n"),
    ],
)
def test_a_name_apart_from_its_version(tmp_path, name, text):
    assert [record["code"] for record in records(tmp_path, {name: text})] == ["TOR602"]
