"""Selection and locking of the torch device."""

import threading
from contextlib import AbstractContextManager, nullcontext

import torch

from engine.exceptions import EyewallError

CPU = torch.device("cpu")
_MPS_LOCK = threading.RLock()


def select_device(name: str | torch.device = "auto") -> torch.device:
    """Return the device called `name`. "auto" prefers CUDA, then Apple's MPS, then the CPU.

    Raises:
        EyewallError: If the device is not available.
    """
    if name == "cpu":
        return CPU
    availability = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    available_types = [key for key, is_available in availability.items() if is_available]
    if name == "auto":
        return torch.device(available_types[0])
    device_type, _, index = str(name).partition(":")
    is_valid_index = not index or (index.isdigit() and int(index) < torch.cuda.device_count())
    if device_type not in available_types or not is_valid_index:
        choices = ", ".join(available_types)
        raise EyewallError(f"This computer has no device '{name}'; choose auto, {choices}.")
    return torch.device(name)


def lock_device(device: torch.device) -> AbstractContextManager:
    """Return the context manager to hold while computing on `device`.

    It is a lock for MPS, which crashes under concurrent use, and a no-op for other devices.
    """
    return _MPS_LOCK if device.type == "mps" else nullcontext()
