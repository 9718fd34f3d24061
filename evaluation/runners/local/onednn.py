"""Float32 linear layers by oneDNN, on the CPUs where PyTorch's default is slower.

The default is MKL, which on AMD's AVX-512 CPUs runs at about half of oneDNN's rate. The two differ
in rounding alone. The calls are diverted, so that the model itself is left as it is.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# Under this, oneDNN takes longer to set up than it saves.
FEWEST_WEIGHTS = 2**18


def faster_linear_layers(device: torch.device) -> AbstractContextManager[Any]:
    # oneDNN's call has no gradient, and takes no notice of autocast.
    is_plain_inference = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    if device.type == "cpu" and is_plain_inference and is_faster_here():
        return _Diverted()
    return nullcontext()


@cache
def is_faster_here() -> bool:
    # Older versions of PyTorch don't name the CPU, and keep their default.
    cpu: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return (
        cpu.get("cpu_name", "").startswith("AMD")
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    )


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Diverted(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _suits(*args):
            return linear(*args)
        return func(*args, **(kwargs or {}))


def _suits(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> bool:
    tensors = [tensor for tensor in (inputs, weight, bias) if tensor is not None]
    return weight.numel() >= FEWEST_WEIGHTS and inputs.numel() > 0 and all(map(_is_plain, tensors))


def _is_plain(tensor: torch.Tensor) -> bool:
    # A subclass, such as a quantised weight, has its own way to multiply.
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.is_contiguous()
    )
