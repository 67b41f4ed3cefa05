"""A minimal array backend, for code written in the API that NumPy and torch have in common.

On small arrays the per-call overhead dominates, and NumPy's is lower than torch's. Such code
therefore runs in NumPy on the CPU, and in torch on a GPU.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

type Array = Any  # a NumPy array or a torch tensor


class ArrayBackend(NamedTuple):
    """An array namespace and the device on which it computes."""

    xp: ModuleType  # numpy or torch
    device: Any

    def to_device(self, values: ArrayLike) -> Array:
        """Copy host `values` to the device. Floats become float32, since MPS has no float64."""
        values = np.asarray(values)
        if values.dtype.kind == "f":
            values = values.astype(np.float32, copy=False)
        return values if self.xp is np else self.xp.from_numpy(values).to(self.device)

    def find_top_indices(self, values: Array, count: int) -> Array:
        """Return the column indices of each row's `count` largest values, in no defined order."""
        if self.xp is np:
            return values.argpartition(-count)[:, -count:]
        return values.topk(count).indices


NUMPY_BACKEND = ArrayBackend(np, "cpu")


def select_backend(device: Any) -> ArrayBackend:
    """Return the NumPy backend if the torch `device` is the CPU, and a torch backend otherwise."""
    import torch

    return NUMPY_BACKEND if device.type == "cpu" else ArrayBackend(torch, device)
