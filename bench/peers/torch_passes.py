"""The steps of bench/passes.c, which train nothing, in PyTorch. Prints a line of JSON."""

import argparse
import json
from collections.abc import Callable

import numpy as np
import torch
from timing import median_ms
from torch import Tensor
from torch_models import tiny
from torch_trainer import idle_process, use_device, wait_for

Step = Callable[[], None]


def ten_ops(x: Tensor) -> Tensor:
    """In place wherever backward does not need what is overwritten."""
    y = x.mul(1.5).add_(0.25).tanh_() * x.sigmoid()
    return y.sub_(0.1).relu_().square().neg_().exp_()


def chain(device: torch.device, compiled: bool) -> Step:
    function = torch.compile(ten_ops, dynamic=False) if compiled else ten_ops
    x = torch.randn(4096, 4096, device=device, requires_grad=True)
    gradient = torch.randn_like(x)

    def step() -> None:
        torch.autograd.grad(function(x), x, gradient)

    return step


def tiny_inference(device: torch.device, compiled: bool) -> Step:
    """The tensors share the caller's arrays, so that a step wraps nothing."""
    model = tiny().to(device).eval()
    function = torch.compile(model, dynamic=False) if compiled else model
    state = torch.from_numpy(np.arange(1, 17, dtype=np.float32)[None] / 16)
    result = torch.from_numpy(np.zeros((1, 1), np.float32))

    def on_cpu() -> None:
        result.copy_(function(state))

    def on_gpu() -> None:
        result.copy_(function(state.to(device)))

    return on_cpu if device.type == "cpu" else on_gpu


PASSES = {"chain": chain, "tiny-inference": tiny_inference}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=PASSES)
    parser.add_argument("--precision", choices=["fp32"], required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--device", type=use_device, default="cpu")
    parser.add_argument("--compile", action="store_true")
    flags = parser.parse_args()

    resident = idle_process(flags.compile)
    step = PASSES[flags.workload](flags.device, flags.compile)
    with torch.inference_mode(flags.workload == "tiny-inference"):
        ms = median_ms(step, lambda: wait_for(flags.device), flags.seconds)
    print(json.dumps({"ms": ms, **resident.figures(), "version": torch.__version__}))


if __name__ == "__main__":
    main()
