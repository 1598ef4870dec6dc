"""The batched matrix product behind every dense layer, on the faster of PyTorch's two CPU libraries."""

from typing import Any

import torch
from torch import Tensor

# On AMD processors MKL, which serves `baddbmm`, stays with AVX2 while oneDNN uses AVX-512 and is 1.6 times
# as fast. oneDNN takes one member a call and has a higher cost per call, so only large products gain.
_ONEDNN_IS_FASTER = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AMD" in str(torch.cpu.get_capabilities().get("cpu_name"))
)
_LARGE = 2_000_000  # Multiplications in one member's product.


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """x [K or 1, B, I] times weight [K, O, I] transposed, plus bias [K, 1, O]."""
    members, outputs, inputs = weight.shape
    if len(x) != members:
        x = x.expand(members, -1, -1)
    if (
        _ONEDNN_IS_FASTER
        and not torch.compiler.is_exporting()
        and x.shape[1] * outputs * inputs >= _LARGE
        and x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
    ):
        product: Tensor = _OneDnnAffine.apply(x, weight, bias)
        return product
    return torch.baddbmm(bias, x, weight.mT)


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left [K, M, N] times right [K, O, N] transposed."""
    biases = [None] * len(left) if bias is None else bias[:, 0].unbind()
    linear = torch.ops.mkldnn._linear_pointwise
    products = [linear(*member, "none", [], "") for member in zip(left, right, biases, strict=True)]
    return torch.stack(products) if len(products) > 1 else products[0].unsqueeze_(0)  # type: ignore[no-any-return]


class _OneDnnAffine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        # A penalty on the Jacobian differentiates this pass in turn, which oneDNN's product does not allow.
        product = (lambda left, right: left @ right.mT) if torch.is_grad_enabled() else _product
        grad_x = product(grad, weight.mT) if ctx.needs_input_grad[0] else None
        return grad_x, product(grad.mT, x.mT), grad.sum(1, keepdim=True)
