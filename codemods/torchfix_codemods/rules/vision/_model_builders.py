"""Which weights `pretrained=True` means for each torchvision builder.

The proof suite checks every entry against the installed torchvision.
"""

from typing import NamedTuple


class Builder(NamedTuple):
    weights: str | None  # None where `pretrained=True` raises.
    backbone: str | None = None
    quantized: str | None = None  # In place of `weights`, under `quantize=True`.
    positional: tuple[str, ...] = ("weights", "progress")  # The leading ones.


_V1 = "IMAGENET1K_V1"
_HEADS = ("weights", "progress", "num_classes")
_QUANTIZE = ("weights", "progress", "quantize")

CLASSIFIER = Builder(_V1)
_GROUPS = (
    (
        "",
        CLASSIFIER,
        """alexnet convnext_base convnext_large convnext_small convnext_tiny densenet121
        densenet161 densenet169 densenet201 efficientnet_b0 efficientnet_b1 efficientnet_b2
        efficientnet_b3 efficientnet_b4 efficientnet_b5 efficientnet_b6 efficientnet_b7
        efficientnet_v2_l efficientnet_v2_m efficientnet_v2_s googlenet inception_v3 maxvit_t
        mnasnet0_5 mnasnet0_75 mnasnet1_0 mnasnet1_3 mobilenet_v2 mobilenet_v3_large
        mobilenet_v3_small regnet_x_16gf regnet_x_1_6gf regnet_x_32gf regnet_x_3_2gf regnet_x_400mf
        regnet_x_800mf regnet_x_8gf regnet_y_16gf regnet_y_1_6gf regnet_y_32gf regnet_y_3_2gf
        regnet_y_400mf regnet_y_800mf regnet_y_8gf resnet101 resnet152 resnet18 resnet34 resnet50
        resnext101_32x8d resnext101_64x4d resnext50_32x4d shufflenet_v2_x0_5 shufflenet_v2_x1_0
        shufflenet_v2_x1_5 shufflenet_v2_x2_0 squeezenet1_0 squeezenet1_1 swin_b swin_s swin_t
        swin_v2_b swin_v2_s swin_v2_t vgg11 vgg11_bn vgg13 vgg13_bn vgg16 vgg16_bn vgg19 vgg19_bn
        vit_b_16 vit_b_32 vit_l_16 vit_l_32 wide_resnet101_2 wide_resnet50_2""",
    ),
    ("", Builder(None), "regnet_y_128gf vit_h_14"),
    (
        "detection",
        Builder("COCO_V1", _V1, positional=_HEADS),
        """fasterrcnn_mobilenet_v3_large_320_fpn fasterrcnn_mobilenet_v3_large_fpn
        fasterrcnn_resnet50_fpn fasterrcnn_resnet50_fpn_v2 fcos_resnet50_fpn
        keypointrcnn_resnet50_fpn maskrcnn_resnet50_fpn maskrcnn_resnet50_fpn_v2
        retinanet_resnet50_fpn retinanet_resnet50_fpn_v2 ssdlite320_mobilenet_v3_large""",
    ),
    ("detection", Builder("COCO_V1", "IMAGENET1K_FEATURES", positional=_HEADS), "ssd300_vgg16"),
    (
        "detection",
        Builder(_V1, positional=("backbone_name", "weights")),
        "mobilenet_backbone resnet_fpn_backbone",
    ),
    ("optical_flow", Builder("C_T_SKHT_V2"), "raft_large"),
    ("optical_flow", Builder("C_T_V2"), "raft_small"),
    (
        "quantization",
        Builder(_V1, quantized="IMAGENET1K_FBGEMM_V1", positional=_QUANTIZE),
        """googlenet inception_v3 resnet18 resnet50 resnext101_32x8d resnext101_64x4d
        shufflenet_v2_x0_5 shufflenet_v2_x1_0 shufflenet_v2_x1_5 shufflenet_v2_x2_0""",
    ),
    (
        "quantization",
        Builder(_V1, quantized="IMAGENET1K_QNNPACK_V1", positional=_QUANTIZE),
        "mobilenet_v2 mobilenet_v3_large",
    ),
    (
        "segmentation",
        Builder("COCO_WITH_VOC_LABELS_V1", _V1, positional=_HEADS),
        """deeplabv3_mobilenet_v3_large deeplabv3_resnet101 deeplabv3_resnet50 fcn_resnet101
        fcn_resnet50 lraspp_mobilenet_v3_large""",
    ),
    (
        "video",
        Builder("KINETICS400_V1"),
        "mc3_18 mvit_v1_b mvit_v2_s r2plus1d_18 r3d_18 s3d swin3d_b swin3d_s swin3d_t",
    ),
)
BUILDERS = {(task, name): builder for task, builder, names in _GROUPS for name in names.split()}
BUILDER_NAMES = {name for _, name in BUILDERS}
_TASKS = {task for task, _, _ in _GROUPS}


def builder_named(dotted_name: str | None) -> Builder | None:
    """Whether it is taken from its package or from the module that defines it."""
    if not dotted_name or not dotted_name.startswith("torchvision.models."):
        return None
    parts = dotted_name.split(".")
    return BUILDERS.get((parts[2] if parts[2] in _TASKS else "", parts[-1]))
