"""What to do about removed and deprecated names. The proof suite checks every row on real PyTorch.

The index knows whether a name is gone or warns, and since when; a name with no row is still found
once it is gone. A name whose arguments changed as well has its code in `rules/api_changes/`.
"""

from torchfix_codemods.releases.rows import Advice, port, renamed, table, warning

_DIST = "torch.distributed"
_DCP = f"{_DIST}.checkpoint"
_F = "torch.nn.functional"
_SHAPES = "torch.fx.experimental.symbolic_shapes"
_COLLECTIVES = port("`torch.distributed.nn`", "port it to `_functional_collectives`")
_SCRIPT = "TorchScript, which 2.16 removes,"
_NO_SCRIPT = port(_SCRIPT, "quantise with `torchao` and `torch.export`")
_TORCHAO = port("Eager quantisation", "move to the `torchao` package")
_TORCHSCRIPT: dict[str, str | Advice] = {
    "torch.jit script script_method trace trace_module interface": (
        "use `torch.compile`, `torch.export` or plain Python"
    ),
    "torch.jit.save": "save the result of `torch.export.export` with `torch.export.save`",
    "torch.jit.load": "export the model again, and read it with `torch.export.load`",
    "torch.jit freeze optimize_for_inference": ("use `torch.inference_mode()` and `torch.compile`"),
    "torch.jit.set_fusion_strategy": "leave this to `torch.compile`",
    "torch.jit fork wait": "call the function directly, or use `concurrent.futures`",
    "torch.jit.supported_ops": warning("2.10", "nothing replaces it"),
}
_JIT_QUANTIZATION = (
    "quantize_jit quantize_dynamic_jit prepare_jit prepare_dynamic_jit convert_jit "
    "convert_dynamic_jit fuse_conv_bn_jit script_qconfig script_qconfig_dict"
)
_INITIALISERS = (
    "uniform normal constant eye dirac xavier_uniform xavier_normal kaiming_uniform "
    "kaiming_normal orthogonal sparse"
)
_TRANSFORMS = "vmap grad grad_and_value vjp jvp jacrev jacfwd hessian functionalize"

_CODEC = "decode, encode and filter with TorchCodec, `soundfile` or FFmpeg itself"
_VIDEO = "use a video library, such as TorchCodec or PyAV"
_WEIGHTS = "use the `url` of the model's weights, as in `ResNet50_Weights.IMAGENET1K_V1.url`"
_VISION = "torchvision.transforms"
# For a tensor, the public function only passes its arguments on.
_SAME_IN_FUNCTIONAL = (
    "rgb_to_grayscale hflip vflip crop invert posterize solarize autocontrast equalize "
    "adjust_brightness adjust_contrast adjust_gamma adjust_hue adjust_saturation adjust_sharpness "
    "convert_image_dtype get_dimensions get_image_size get_image_num_channels"
)
_EAGER_QUANTIZATION = "quantize quantize_dynamic quantize_qat prepare prepare_qat convert"
_OLD_COLLECTIVES = """broadcast reduce_scatter all_gather all_to_all_single all_reduce
    gather scatter all_to_all reduce"""

_REMOVED: dict[str, str | Advice] = {
    "torch.qr": "use `torch.linalg.qr`, where `some` became `mode`",
    "torch.cholesky": "use `torch.linalg.cholesky`",
    "torch.symeig": 'use `torch.linalg.eigh` or `eigvalsh`, with `UPLO="U"`',
    "torch.matrix_rank": "use `torch.linalg.matrix_rank`",
    "torch.solve": "`torch.linalg.solve(A, B)` takes the matrix first and returns only the "
    "solution",
    "torch.lstsq": "`torch.linalg.lstsq(A, B)` takes the matrix first and returns an unpadded "
    "solution",
    "torch.eig": "use `torch.linalg.eig`, which returns complex tensors",
    "torch rfft irfft ifft": "use the `torch.fft` module, on complex tensors",
    "torch.set_deterministic": renamed("torch.use_deterministic_algorithms"),
    "torch.autograd.profiler.format_time": "format the microseconds yourself",
    "torch._six": "use `math`, `collections.abc` and the built-in types",
    "torch._six inf nan": renamed("math.*"),
    "torch._six.string_classes": "use `(str, bytes)`",
    "torch._six.int_classes": "use `int`",
    "torch._six PY3 PY37": "it is a constant on every Python that torch runs on",
    "torch.utils.data dataloader.T_co dataloader.T dataset.T_co dataset.T sampler.T_co": (
        "make a `typing.TypeVar` of your own"
    ),
    "torch._C.set_grad_enabled": renamed("torch._C._set_grad_enabled"),
    "torch.multiprocessing.reductions.reduce_event": "nothing replaces it",
    "torch._utils._accumulate": "use `itertools.accumulate`",
    "torch _export.capture_pre_autograd_graph export.export_for_training": (
        "use `torch.export.export`"
    ),
    "torch.onnx dynamo_export ExportOptions _export": "use `torch.onnx.export`",
    f"{_DIST}.pipeline": f"port the model to `{_DIST}.pipelining`",
    f"{_DIST} all_reduce_multigpu all_gather_multigpu broadcast_multigpu reduce_multigpu "
    "reduce_scatter_multigpu": ("run one process for each GPU, and use the plain collective"),
    **{
        f"{_VISION}.{old}": Advice(
            f"use `{_VISION}.functional`, or the same code in `_{old}`", f"{_VISION}._{old}"
        )
        for old in ("functional_tensor", "functional_pil")
    },
    f"{_VISION}.functional_tensor {_SAME_IN_FUNCTIONAL}": renamed(f"{_VISION}.functional.*"),
    f"{_VISION}.functional._get_image_size": renamed(f"{_VISION}.functional.get_image_size"),
    f"{_VISION}.functional._get_image_num_channels": (
        renamed(f"{_VISION}.functional.get_image_num_channels")
    ),
    "torchvision.models.utils": "take `load_state_dict_from_url` from `torch.hub`",
    "torchvision.models resnet.model_urls vgg.model_urls": _WEIGHTS,
    f"{_VISION}.Scale": renamed(f"{_VISION}.Resize"),
    f"{_VISION}.RandomSizedCrop": renamed(f"{_VISION}.RandomResizedCrop"),
    f"{_VISION}.v2.ToImageTensor": renamed(f"{_VISION}.v2.ToImage"),
    f"{_VISION}.v2.ClampBoundingBox": "use `ClampBoundingBoxes`, on `tv_tensors.BoundingBoxes`",
    f"{_VISION}.v2.SanitizeBoundingBox": "use `SanitizeBoundingBoxes`, on `tv_tensors`",
    "torchvision.datapoints": "use `torchvision.tv_tensors`",
    "torchvision.models mobilenet.ConvBNReLU mobilenetv2.ConvBNReLU": (
        "use `torchvision.ops.Conv2dNormActivation`, with `activation_layer=torch.nn.ReLU6`"
    ),
    "torchaudio set_audio_backend get_audio_backend list_audio_backends": (
        "delete the call; `load` and `save` always use TorchCodec"
    ),
    "torchaudio info AudioMetaData": (
        "use `soundfile.info`, or the `metadata` of `torchcodec.decoders.AudioDecoder`"
    ),
    "torch.optim.sgd.required": renamed("torch.optim.optimizer.required"),
    "torch.optim.optimizer.params_t": renamed("torch.optim.optimizer.ParamsT"),
    "torch.autograd.gradcheck.zero_gradients": "set the `grad` of each tensor to `None`",
    "torchvision.io read_video read_video_timestamps write_video VideoReader": _VIDEO,
}
_DEPRECATED: dict[str, str | Advice] = {
    **{
        f"torch.{device}.amp.{member}": f'call `torch.amp.{member}("{device}", ...)`'
        for device in ("cuda", "cpu")
        for member in ("autocast", "GradScaler")
    },
    "torch.cuda.amp.custom_fwd": 'use `torch.amp.custom_fwd(device_type="cuda")`',
    "torch.cuda.amp.custom_bwd": 'use `torch.amp.custom_bwd(device_type="cuda")`',
    **{
        f"torch.{verb}_autocast_{device}_dtype": f"give `torch.{verb}_autocast_dtype` the device"
        for verb in ("get", "set")
        for device in ("gpu", "cpu")
    },
    "torch.is_autocast_cpu_enabled": 'call `torch.is_autocast_enabled("cpu")`',
    "torch.backends.cuda.sdp_kernel": (
        "give `torch.nn.attention.sdpa_kernel` a list of the enabled backends"
    ),
    "torch.range": "use `torch.arange`, which leaves out the end and infers the dtype",
    "torch.chain_matmul": "give `torch.linalg.multi_dot` a list of two or more matrices",
    "torch.lu": "use `torch.linalg.lu_factor_ex`",
    "torch.lu_solve": "use `torch.linalg.lu_solve(LU, pivots, B)`",
    "torch.triangular_solve": "`torch.linalg.solve_triangular(A, B, upper=...)` takes the matrix "
    "first and returns only the solution",
    "torch.set_default_tensor_type": "use `torch.set_default_dtype` and `torch.set_default_device`",
    "torch.has_cuda": "call `torch.backends.cuda.is_built()`",
    "torch.has_mps": "call `torch.backends.mps.is_built()`",
    "torch.testing.assert_allclose": ("use `assert_close`, which is stricter"),
    "torch.nn.utils.weight_norm": port(
        "`weight_norm`",
        warning("2.1", "use that of `parametrizations`, which has other keys in checkpoints"),
    ),
    "torch.nn.utils.stateless.functional_call": "use `torch.func.functional_call`",
    f"{_F} upsample upsample_nearest": renamed(f"{_F}.interpolate"),
    f"{_F}.upsample_bilinear": 'use `interpolate` with `mode="bilinear", align_corners=True`',
    "torch.nn.NLLLoss2d": renamed("torch.nn.NLLLoss"),
    "torch.nn.utils.clip_grad_norm": renamed("torch.nn.utils.clip_grad_norm_"),
    f"torch.nn.init {_INITIALISERS}": renamed("torch.nn.init.*_"),
    f"functorch {_TRANSFORMS}": renamed("torch.func.*"),
    "functorch make_functional make_functional_with_buffers": "use `torch.func.functional_call`",
    "functorch.combine_state_for_ensemble": "use `torch.func.stack_module_state`",
    "torch.utils._pytree._register_pytree_node": (
        "use `register_pytree_node`, which has no `to_str_fn`"
    ),
    "torch.utils._pytree.LeafSpec": "use `TreeSpec` and its `is_leaf()`",
    "torch._check_is_size": "call `torch._check(size >= 0)`",
    "torch.library.impl_abstract": "use `torch.library.register_fake`",
    "torch._utils.is_compiling": renamed("torch.compiler.is_compiling"),
    "torch.cuda.memory_cached": renamed("torch.cuda.memory_reserved"),
    "torch.cuda.max_memory_cached": renamed("torch.cuda.max_memory_reserved"),
    "torch.cuda reset_max_memory_allocated reset_max_memory_cached": (
        renamed("torch.cuda.reset_peak_memory_stats")
    ),
    f"{_DIST}.reduce_op": warning("1.6", renamed(f"{_DIST}.ReduceOp")),
    f"{_DIST}._all_gather_base": renamed(f"{_DIST}.all_gather_into_tensor"),
    f"{_DIST}._reduce_scatter_base": renamed(f"{_DIST}.reduce_scatter_tensor"),
    f"{_DIST}.distributed_c10d._set_pg_timeout": renamed(f"{_DIST}.set_timeout"),
    f"{_DIST}._symmetric_memory.enable_symm_mem_for_group": "delete the call",
    f"{_DIST}._sharding_spec": f"import `{_DIST}._shard.sharding_spec`",
    f"{_DIST}._sharded_tensor": f"import `{_DIST}._shard.sharded_tensor`",
    f"{_DIST}._shard.checkpoint": f"import `{_DCP}`",
    f"{_DCP}.save_state_dict": "use `save`, with `storage_writer` as a keyword",
    f"{_DCP}.load_state_dict": "use `load`, with `storage_reader` as a keyword",
    f"{_DIST}.nn {_OLD_COLLECTIVES}": _COLLECTIVES,
    f"{_DIST}.nn.functional {_OLD_COLLECTIVES}": _COLLECTIVES,
    f"{_DIST}.nn.functional._all_gather_base": warning("1.13", _COLLECTIVES),
    f"torch.quantization {_EAGER_QUANTIZATION}": _TORCHAO,
    f"torch.ao.quantization {_EAGER_QUANTIZATION}": _TORCHAO,
    f"{_SHAPES}.guard_size_oblivious": "use `guard_or_false` or `guard_or_true`",
    **{names: port(_SCRIPT, advice) for names, advice in _TORCHSCRIPT.items()},
    f"{_DCP}._fsspec_filesystem": f"import `{_DCP}.fsspec_filesystem`, which 2.14 lacks",
    f"{_DCP}._fsspec_filesystem FsspecReader FsspecWriter": (
        warning("2.15", renamed(f"{_DCP}.fsspec_filesystem.*"))
    ),
    "torch.autograd.profiler load_nvprof parse_nvprof_trace EnforceUnique": (
        "profile with `torch.profiler.profile`, since 2.17 is to remove this"
    ),
    "torch.cuda.graph_annotations.clear_kernel_annotations": "delete the call",
    f"torch.quantization {_JIT_QUANTIZATION}": _NO_SCRIPT,
    f"torch.ao.quantization {_JIT_QUANTIZATION}": _NO_SCRIPT,
    "torch.utils.data.datapipes iter.RoutedDecoder utils.decoder": (
        "decode in a function of your own"
    ),
    f"{_DIST}.rpc.init_rpc": port("RPC", warning("2.16", "nothing replaces it directly")),
    "torch.utils.model_dump get_model_info get_storage_info hierarchical_pickle "
    "get_inline_skeleton burn_in_info get_info_and_burn_skeleton": "nothing replaces it",
    f"{_SHAPES}.constrain_unify": "call `torch._check(a == b)`",
}

_DISCOURAGED: dict[str, str | Advice] = {
    "torch.ger": renamed("torch.outer"),
    "torch.norm": "use `torch.linalg.vector_norm` or `matrix_norm`, whichever is meant",
    "torch.svd": "use `torch.linalg.svd`, which returns `Vh` and defaults to full matrices",
    "torch.nn.UpsamplingNearest2d": "use `torch.nn.Upsample`",
    "torch.nn.UpsamplingBilinear2d": (
        'use `torch.nn.Upsample` with `mode="bilinear", align_corners=True`'
    ),
}
_COLLATE = "torch.utils.data._utils.collate default_collate default_convert"

NAMES = (
    table(_REMOVED)
    | table(_DEPRECATED)
    | table(_DISCOURAGED, "discouraged")
    | table({_COLLATE: renamed("torch.utils.data.*")}, "private")
)

# For whatever is gone from these, and has no row of its own. `*` stands for any owner.
AREAS = table(
    {
        "torch.ao.quantization quantize_pt2e pt2e quantizer": (
            "it moved to the `torchao` package; import it from `torchao.quantization.pt2e`"
        ),
        "torch.ops.aten": "drop it from any table of operators, or use one that the release has",
        "torch.testing": "write the dtypes out, or use `torch.testing.assert_close`",
        "torch.onnx": "use `torch.onnx.export`, and the `onnxscript` package to extend it",
        "torchaudio": "copy it from an earlier torchaudio, or do without it",
        "torchaudio io sox_effects utils.sox_utils utils.ffmpeg_utils": _CODEC,
        "torchaudio.backend": "call `torchaudio.load` and `save`, which have no backends now",
        "torchvision.io": _VIDEO,
        "*.model_urls": _WEIGHTS,
        "*.quant_model_urls": _WEIGHTS,
        "*.verbose": "keep a flag of your own, and print `get_last_lr()` yourself",
        "*.print_lr": "print `get_last_lr()` yourself",
        "*.string_classes": "use `(str, bytes)`",
    }
)

# Members whose removal the index cannot see, since their class has a `__getattr__`.
HIDDEN_MEMBERS = {
    f"{_DIST}.fsdp.FullyShardedDataParallel.params_with_grad": (
        "2.0",
        "pick those of `parameters()` whose `grad` is not `None`",
    ),
}

# Modules that lost names, and that an import of their top package loads on every release.
LOADED_WITH_PACKAGE = (
    *(f"torch.{name}" for name in ("_C", "_utils", "autograd", "autograd.gradcheck", "cuda")),
    *(f"torch.{name}" for name in ("distributed", "jit", "nn", "nn.functional", "nn.modules.*")),
    *(f"torch.optim{name}" for name in ("", ".lr_scheduler", ".optimizer", ".sgd")),
    *(f"torch.utils.data{name}" for name in ("", ".dataloader", ".dataset", ".sampler")),
    *(f"torchvision.{name}" for name in ("io", "models", "models.*", "ops", "ops.misc")),
    *(f"torchvision.transforms{name}" for name in ("", ".functional", ".transforms")),
)

# Until one of these old modules is imported, its package gives its name to the one in `torch.ao`.
# So what an import can no longer find may still be reached as an attribute. The old modules of
# `torch.onnx` are alike, but other packages import them: `import torchvision` is enough for one.
HOLLOWED = r"torch\.nn\.quantized(\.dynamic)?\.modules\.\w+(?=\.)"
