"""The training loop: seeded, resumable, mixed-precision, and data-parallel under torchrun."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed, nn

from engine.models.inputs import Batch, to_batch
from engine.utils.device import CPU
from engine.utils.paths import replace_atomically
from engine.utils.progress import TaskProgressCallback

CHECKPOINT_STEPS = 200
WARMUP_FRACTION = 0.05
MAX_GRADIENT_NORM = 2.0


@dataclass(frozen=True)
class Schedule:
    """One training phase. `learning_rate` is the peak of a warm-up and cosine decay."""

    steps: int
    learning_rate: float
    batch_size: int = 64
    weight_decay: float = 0.02


@dataclass(frozen=True)
class Trainer:
    """Training options. A run resumes from any checkpoint in `checkpoint_directory`."""

    checkpoint_directory: Path | None = None
    device: torch.device = CPU
    seed: int = 0
    progress: TaskProgressCallback = lambda task, done, total: None
    mixed_precision: bool | None = None  # bfloat16; by default, on CUDA only

    def fit_model(
        self,
        name: str,
        model: nn.Module,
        sample_batch: Callable[[int, np.random.Generator], dict[str, np.ndarray]],
        compute_loss: Callable[[Any, Any, Batch], Tensor],
        schedule: Schedule,
    ) -> None:
        """Train `model` in place. `name` identifies its checkpoint and its progress reports.

        Each batch depends only on the seed, the step and the process's rank, so a resumed run
        reproduces an uninterrupted one.
        """
        rank, world_size = get_rank_and_world_size()
        model.to(self.device).train()
        matrices = [parameter for parameter in model.parameters() if parameter.ndim > 1]
        groups: list[dict] = [
            {"params": matrices},
            {
                "params": [parameter for parameter in model.parameters() if parameter.ndim <= 1],
                "weight_decay": 0,
            },
        ]
        optimiser = torch.optim.AdamW(
            groups, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
        checkpoint = self.checkpoint_directory and self.checkpoint_directory / f"{name}.safetensors"
        start_step = (
            _load_checkpoint(checkpoint, model, optimiser)
            if checkpoint and checkpoint.exists()
            else 0
        )
        wrapped_model = (
            nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
            if world_size > 1
            else model
        )
        use_autocast = (
            self.device.type == "cuda" if self.mixed_precision is None else self.mixed_precision
        )
        for step in range(start_step, schedule.steps):
            warmup = min((step + 1) / (WARMUP_FRACTION * schedule.steps), 1)
            for group in optimiser.param_groups:
                group["lr"] = (
                    schedule.learning_rate
                    * warmup
                    * (1 + math.cos(math.pi * step / schedule.steps))
                    / 2
                )
            rng = np.random.default_rng([self.seed, step, rank])
            batch = to_batch(
                sample_batch(max(schedule.batch_size // world_size, 2), rng), self.device
            )
            with torch.autocast(self.device.type, torch.bfloat16, enabled=use_autocast):
                output = wrapped_model(batch)
            optimiser.zero_grad()
            compute_loss(model, output, batch).backward()
            nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
            optimiser.step()
            if rank == 0:
                if checkpoint and (
                    (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps
                ):
                    _save_checkpoint(checkpoint, model, optimiser, step + 1)
                self.progress(name, step + 1, schedule.steps)
        model.eval()


def get_rank_and_world_size() -> tuple[int, int]:
    """Return this process's rank and the number of processes; (0, 1) outside torchrun."""
    return (
        (distributed.get_rank(), distributed.get_world_size())
        if distributed.is_initialized()
        else (0, 1)
    )


def is_main_process() -> bool:
    """Return whether this process has rank 0, and therefore writes the shared files."""
    return get_rank_and_world_size()[0] == 0


def synchronize_processes() -> None:
    """Under torchrun, block until every process reaches this call."""
    if distributed.is_initialized():
        distributed.barrier()


@contextmanager
def join_process_group(device: torch.device) -> Iterator[torch.device]:
    """Under torchrun, join the process group. Yield the device that this process should use."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=7)
    )
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def _save_checkpoint(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, step: int
) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    with replace_atomically(path) as temporary_path:
        save_file(
            {name: value.cpu().contiguous() for name, value in tensors.items()}
            | {"step": torch.tensor(step)},
            temporary_path,
        )


def _load_checkpoint(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Restore `model` and `optimiser` from `path`, and return the number of completed steps."""
    tensors = load_file(path)
    model.load_state_dict(
        {
            name.removeprefix("model/"): value
            for name, value in tensors.items()
            if name.startswith("model/")
        }
    )
    state: dict[int, dict[str, Tensor]] = {}
    for name, value in tensors.items():
        if name.startswith("optimiser/"):
            _, index, state_key = name.split("/")
            state.setdefault(int(index), {})[state_key] = value
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(tensors["step"])
