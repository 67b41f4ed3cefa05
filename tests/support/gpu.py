"""A simulated GPU.

It computes on the CPU, rejects operations that CUDA or MPS would reject, and records each copy to
the host.
"""

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# An index that no real device has, so that tensors cached for it are never used on another.
DEVICE = torch.device("cuda:63")
HOST_READS = (
    Tensor.cpu,
    Tensor.tolist,
    Tensor.item,
    Tensor.__bool__,
    Tensor.__float__,
    Tensor.__int__,
)


def is_on_device(tensor):
    return hasattr(tensor.untyped_storage(), "simulated")


class SimulatedGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.read_sizes = []  # the element count of each copy to the host

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        on_device = any(map(is_on_device, tensors))
        if on_device and function == Tensor.device.__get__:
            return DEVICE
        if on_device and function in HOST_READS:
            self.read_sizes.append(args[0].numel())
            return args[0].clone() if function is Tensor.cpu else function(*args)
        if function is Tensor.to and isinstance(args[1], torch.device) and args[1] == DEVICE:
            return self._mark_on_device(args[0].clone())
        if kwargs.get("device") == DEVICE:
            return self._mark_on_device(function(*args, **kwargs | {"device": "cpu"}))
        if on_device and function not in (
            Tensor.data.__set__,
            torch._has_compatible_shallow_copy_type,
        ):
            assert function not in (Tensor.numpy, Tensor.__array__), (
                "NumPy cannot read a GPU's memory"
            )
            assert not any(isinstance(leaf, np.ndarray) for leaf in leaves), (
                f"{function} mixes devices"
            )
            assert all(is_on_device(tensor) or not tensor.ndim for tensor in tensors), (
                f"{function} mixes devices"
            )
            return self._mark_on_device(function(*args, **kwargs))
        return function(*args, **kwargs)

    def _mark_on_device(self, result):
        for tensor in (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)):
            assert tensor.dtype != torch.float64, "MPS has no float64"
            tensor.untyped_storage().simulated = True
        return result
