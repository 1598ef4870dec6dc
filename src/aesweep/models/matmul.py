"""The batched matrix product behind every dense layer, and the choice of CPU library that computes it."""

from functools import cache

import torch
from torch import Tensor


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """x [K or 1, B, I] times weight [K, I, O], plus bias [K, 1, O]."""
    if x.shape[0] != weight.shape[0]:
        x = x.expand(weight.shape[0], -1, -1)
    return torch.bmm(x, weight).add_(bias)


@cache
def choose_library() -> None:
    """Have this process multiply float32 matrices with oneDNN where that is faster and no less exact.

    On AMD processors MKL, the default, stays with AVX2, while oneDNN uses AVX-512 and is twice as fast.
    PyTorch turns to oneDNN only when it is allowed to round to bfloat16. oneDNN does such rounding on AMX
    units alone, and otherwise computes in full float32, which is verified here before it is relied on.
    """
    processor: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    if "AMD" not in str(processor.get("cpu_name")) or processor.get("amx_bf16"):
        return
    settings = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous, settings.fp32_precision = settings.fp32_precision, "bf16"
    left, right = torch.randn(2, 2, 128, 128, generator=torch.Generator().manual_seed(0))
    if (left @ right - left.double() @ right.double()).abs().max() > 1e-3:  # bfloat16 is off by 0.1.
        settings.fp32_precision = previous
