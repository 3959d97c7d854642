"""Random programs made from the rules' shapes, in many spellings, scopes, layouts and encodings."""

import random
from textwrap import indent

# How torch is imported, and what each name in a shape is then called.
_IMPORTS = [
    (
        "import torch\nimport torch.distributed as dist",
        "torch",
        "torch.load",
        "dist.init_process_group",
        "torch.optim.SGD",
    ),
    ("import torch as t", "t", "t.load", "t.distributed.init_process_group", "t.optim.Adam"),
    (
        "import torch\nfrom torch import load as read, optim\n"
        "from torch.distributed import init_process_group as go",
        *("torch", "read", "go", "optim.AdamW"),
    ),
    (
        "import torch\nfrom torch.optim import (\n    RMSprop as Step,\n)\n"
        "read = torch.load\nd = torch.distributed",
        *("torch", "read", "d.init_process_group", "Step"),
    ),
]
# `~` is where a comment may go, and `^` where a line may break inside brackets.
_SHAPES = [
    "state = {load}(^path,^ map_location='cpu'^)~",
    "print({load}(^'é.pt'^)['w'], '# no comment')~",
    "a = 1; b = {load}(path); c = 2~",
    "if path: b = {load}(path)~",
    "text = '''one\n  two''' + {load}(path)~",
    "b = 1 + \\\n    {load}(path)~",
    "later = lambda: {load}(path)~",
    "for key in {load}(path): pass~",
    "{torch}.cuda.set_device(^rank^)~\n{init}(^'nccl',^ rank=rank^)~",
    "{init}(^'nccl' if path else 'gloo',^)~\nif path:~\n    {torch}.cuda.set_device(rank)",
    "{init}(^backend='nccl'^)~",
    "{init}(^)~",
    "from base64 import (^b64encode,^ encodestring^)~\nb64encode(encodestring(net))",
    "import random~\nrandom.sample(^net.keys(),^ 2^)~",
    "try:~\n    {torch}.fft.fft(net).sort()~\nexcept RuntimeError as error:~\n    pass",
    "try: net.imag\nexcept (^KeyError,^ RuntimeError,^): pass~",
    "try: net.imag\nexcept (^RuntimeError^) : pass~",
    "optimizer = {optimizer}(^set(^net.parameters()^),^ lr=0.1^)~",
    "{optimizer}(^params={{^net.a,^ net.b^}}^)~",
    "{optimizer}([^{{'params': set(net.all)^ - set(^net.frozen^)}}^])~",
    "{optimizer}((set(net.a)^ | set(net.b['x'])))~",
    "os.environ['TORCH_DIST_USE_NCCL2'] = '0'~",
    "os.environ.update({{^'A': '1',^ 'TORCH_DIST_USE_NCCL2': '0'^}})~",
    "os.environ.update(^TORCH_DIST_USE_NCCL2='0',^ A='1',^)~",
    "{torch}.distributed.fsdp.MixedPrecisionPolicy(^param_dtype={torch}.bfloat16,^)~",
    "a = isinstance(^net,^ {torch}.distributed.ProcessGroupNCCL^)~",
    "try: {init}(^'nccl'^)\nexcept (^ValueError^): print('no GPU')~",
    "{init}(^'nccl-legacy'^)~",
    "{torch}.save(^net,^ path,^ _use_new_zipfile_serialization=False^)~",
    "try: {torch}.nn.functional.adaptive_avg_pool1d(net, 2)\nexcept RuntimeError: net.dim()~",
    "a = {torch}.nested._internal.nested_tensor.NestedTensor~",
    "net.weight.require_grad = (^False^)~",
    "y = {torch}.utils.checkpoint.checkpoint(^net,^ (path or net)^)~",
    "import torchvision~\nnet = torchvision.models.resnet18(^pretrained=^rank,^ progress=False^)~",
    "import torchvision.models as models~\nnet = models.resnet18()",
    "{torch}.qr(^{torch}.cholesky(^net,^ True^),^ some=True,^)~",
    "q, r = {torch}.qr(^net,^ some=rank^)~",
    "with {torch}.cuda.amp.autocast(^rank > 0^): pass~",
    "scaler = {torch}.cuda.amp.GradScaler(^init_scale=2.0,^ enabled=rank^)~",
    "with {torch}.backends.cuda.sdp_kernel(^enable_flash=False,^ enable_math=True^): pass~",
    "b = {torch}.chain_matmul(^net,^ {torch}.range(^0,^ len(path)^)^)~",
    "from functorch import (^grad,^ vmap^)~\nvmap(grad(net))",
    "from torch import (^eye,^ cholesky,^ qr,^)~\nqr(cholesky(eye(2)))",
    "from torch.utils.data._utils.collate import (^default_collate^)~\ndefault_collate(net)",
    "{torch}.optim.lr_scheduler.StepLR(^net,^ 1,^ verbose=False^)~",
    "grid = {torch}.meshgrid(^net,^ path^)~",
    "net.grad.addcmul_(^-rank,^ net,^ net^)~",
    "a = (^{torch}.__version__[:3] <^ '2.2'^)~",
    "net.add_argument(^'--local_rank',^ type=int,^ default=0^)~",
    "a = isinstance(^net,^ {torch}.optim.lr_scheduler._LRScheduler^)~",
    "a = iter({torch}.utils.data.DataLoader(net)).next()~",
    "net.zero_grad(^)~\nnet.weight.grad += 1~",
    "{torch}.optim.Adam(^net,^ betas=(^0,^ 0.9^)^)~",
    "{torch}.utils.data.DataLoader(^net,^ prefetch_factor=2,^)~",
    "a = {torch}.istft(^{torch}.view_as_real(^net^),^ 16^)~",
    "a = net.masked_fill(^1 -^ net.byte(),^ 0^)~",
    "{torch}.onnx.export(^net,^ rank,^ path^)~",
    "class Part({torch}.utils.data.Subset):~\n    def __getitem__(self, index): pass~",
    "@{torch}.jit.script~\ndef gelu(x):~\n    return x",
    "class Cell(^{torch}.jit.ScriptModule^):~\n    @{torch}.jit.script_method~\n    def f(x): pass",
    "{torch}.jit.trace(^net or^ path,^ (^rank,^),^)(rank)~",
    "if rank:~\n    net = {torch}.jit.script(^net^)~",
    "{torch}._inductor.config.benchmark_epilogue_fusion = True~",
    "import torchaudio~\ntorchaudio.set_audio_backend(^path^)~\na = torchaudio.info(^path^)~",
    "class Net({torch}.nn.Module):~\n    def forward(self): self.a: int = (^1^)~\n"
    "{torch}.jit.script(Net())",
    "a = {torch}.ones(2)[^[slice(^None^)] * rank^]~",
    "a = {torch}.stft(^net,^ 16^)~",
    "import torchaudio~\ntorchaudio.save(^path,^ (net *^ 32767).short(^),^ 8000^)~",
    "import torchvision~\ntorchvision.transforms.functional.resize(^{torch}.ones(^9^),^ 2,^)~",
    "from torchvision.transforms import v2~\nclass Flip(^v2.Transform^):~\n"
    "    def _transform(^self,^ inpt,^ params^): return inpt~",
    "a = {{^'_target_': 'torch.optim.lr_scheduler.StepLR',^ 'gamma': 1,^ 'verbose': False^}}~",
    "a = dict(^_target_='torch.optim.Adam',^ betas=(^0,^ 0.9^),^)~",
    "{torch}.utils.data.DataLoader(^net,^ pin_memory_device=path,^ pin_memory=True^)~",
    "{torch}.distributed.checkpoint.save(^net,^ coordinator_rank=0,^)~",
    "import collections~\na = isinstance(^net,^ (^collections.Mapping,^ list^)^)~",
]
_SCOPES = [
    "@",
    "def f(path, net, rank):~\n@",
    "async def f(path, net, rank):~\n@",
    "class C:~\n@",
    "if __name__ == '__main__':~\n@",
    "for rank in range(2):~\n@",
    "with open(path) as net:~\n@",
    "try:~\n@\nfinally:~\n    pass",
]


def generate(seed):
    rng = random.Random(seed)
    imports, *names = rng.choice(_IMPORTS)
    spellings = dict(zip(("torch", "load", "init", "optimizer"), names, strict=True))
    parts = [
        rng.choice(["", '"""Doc."""\n', "from __future__ import annotations\n"]) + "import os~",
        imports,
    ]
    parts.append("path = net = rank = os.sep")
    for _ in range(rng.randint(1, 4)):
        shapes = rng.sample(_SHAPES, rng.randint(1, 2))
        code = rng.choice(["\n", "\n\n", "\n# Between.\n"]).join(shapes).format(**spellings)
        for scope in rng.sample(_SCOPES, rng.randint(1, 2)):
            code = scope.replace("@", code if scope == "@" else indent(code, "    "))
        parts.append(code)
    return _save(_lay_out("\n".join(parts) + "\n", rng), rng)


def _lay_out(template, rng):
    breaking = rng.choice([0, 0.3, 1])
    pieces = []
    for number, character in enumerate(template):
        comment = f"  # Note {number} ü"
        if character == "~":
            pieces.append(rng.choice(["", comment]))
        elif character == "^":
            if rng.random() < breaking:
                pieces.append(rng.choice(["", "", comment]) + "\n" + "    " * rng.randint(0, 4))
        else:
            pieces.append(character)
    text = "".join(pieces).replace("    ", rng.choice(["    ", "  ", "\t"]))
    return text.replace("'", '"') if rng.random() < 0.5 and '"""' not in text else text


def _save(text, rng):
    encoding = rng.choice(["utf-8", "utf-8-sig", "latin-1", "cp1252"])
    if not encoding.startswith("utf"):
        text = f"# coding: {encoding}\n{text}"
    if rng.random() < 0.2:
        text = text.removesuffix("\n")
    return text.replace("\n", rng.choice(["\n", "\r\n"])).encode(encoding)
