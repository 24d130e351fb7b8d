"""One training step in PyTorch, with the settings that make it fastest."""

import importlib
from collections.abc import Callable

import torch
from resident import Resident
from torch import Tensor, nn
from torch_ranks import replicate

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

Loss = Callable[[Tensor, Tensor], Tensor]


def use_device(name: str) -> torch.device:
    """On a GPU, cuDNN may time its engines, but fp32 stays fp32, as it does in Reel."""
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
    return device


def idle_process(trains_or_compiles: bool = True) -> Resident:
    """Optimizers and torch.compile import much of PyTorch late, which is no cost of a workload."""
    if trains_or_compiles:
        importlib.import_module("torch._dynamo")
    return Resident()


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def channels_last(x: Tensor) -> Tensor:
    return x.to(memory_format=torch.channels_last) if x.dim() == 4 else x


class Trainer:
    """Autocast over fp32 weights, with loss scaling in fp16."""

    def __init__(
        self,
        model: nn.Module,
        loss: Loss,
        optimizer: Callable[[list[nn.Parameter]], torch.optim.Optimizer],
        precision: str,
        compiled: bool,
        device: torch.device,
        clip_norm: float | None = None,
    ) -> None:
        self.clip_norm = clip_norm
        self.device = device
        self.model = replicate(model.to(device, memory_format=torch.channels_last))
        self.optimizer = optimizer(list(model.parameters()))
        self.dtype = DTYPES[precision]
        self.scaler = torch.amp.GradScaler(device.type) if precision == "fp16" else None

        def forward(x: Tensor, y: Tensor) -> Tensor:
            return loss(self.predict(x), y)

        mode = "reduce-overhead" if device.type == "cuda" else None  # replays CUDA graphs
        self.loss = torch.compile(forward, dynamic=False, mode=mode) if compiled else forward

    def predict(self, x: Tensor) -> Tensor:
        if self.dtype == torch.float32:
            return self.model(x)  # even a disabled autocast costs microseconds
        with torch.autocast(self.device.type, self.dtype):
            return self.model(x).float()

    def clip(self) -> None:
        if self.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.clip_norm, foreach=True)

    def step(self, x: Tensor, y: Tensor) -> None:
        loss = self.loss(x, y)
        if self.scaler:
            self.scaler.scale(loss).backward()
            if self.clip_norm:
                self.scaler.unscale_(self.optimizer)
            self.clip()
            self.scaler.step(self.optimizer)
            self.scaler.update()
        else:
            loss.backward()
            self.clip()
            self.optimizer.step()
        self.optimizer.zero_grad()

    def wait(self) -> None:
        """Returns once the steps started so far have finished."""
        wait_for(self.device)
