"""The workloads of bench/workloads.c in PyTorch. Prints a line of JSON."""

import argparse
import itertools
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
import torch_ranks
from gpt_size import GPT, GPT2, GPT2_ON_GPU, GPT_ODD, LLAMA, LSTM, Size
from timing import BATCHES, median_ms
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss
from torch_gpt import Gpt, token_loss
from torch_llama import llama
from torch_models import CLASSES, Lstm, mlp, resnet, separable, tiny
from torch_trainer import DTYPES, Loss, Trainer, channels_last, idle_process, use_device

adamw = partial(torch.optim.AdamW, fused=True)
sgd = partial(torch.optim.SGD, lr=0.01, momentum=0.9, fused=True)


def tiny_batch() -> tuple[Tensor, Tensor]:
    return torch.randn(32, 16), torch.randn(32, 1)


def labelled_noise(*shape: int) -> tuple[Tensor, Tensor]:
    return channels_last(torch.randn(shape)), torch.randint(CLASSES, shape[:1])


def random_tokens(size: Size) -> tuple[Tensor, Tensor]:
    shape = size.batch, size.context
    return torch.randint(size.vocabulary, shape), torch.randint(size.vocabulary, shape)


class Workload(NamedTuple):
    model: Callable[[], nn.Module]
    loss: Loss
    optimizer: Callable[[list[nn.Parameter]], torch.optim.Optimizer]
    random_batch: Callable[[], tuple[Tensor, Tensor]]
    clip_norm: float | None = None


def language_model(model: Callable[[Size], nn.Module], size: Size) -> Workload:
    return Workload(partial(model, size), token_loss, adamw, partial(random_tokens, size), 1)


WORKLOADS = {
    "tiny": Workload(tiny, mse_loss, adamw, tiny_batch),
    "mlp": Workload(partial(mlp, 512), cross_entropy, adamw, partial(labelled_noise, 256, 784)),
    "resnet": Workload(resnet, cross_entropy, sgd, partial(labelled_noise, 64, 1, 28, 28)),
    "gpt": language_model(Gpt, GPT),
    "gpt2": language_model(Gpt, GPT2),
    "llama": language_model(llama, LLAMA),
    "lstm": language_model(Lstm, LSTM),
    "separable": Workload(separable, cross_entropy, sgd, partial(labelled_noise, 32, 3, 64, 64)),
    "mlp-odd": Workload(partial(mlp, 200), cross_entropy, adamw, partial(labelled_noise, 7, 784)),
    "gpt-odd": language_model(Gpt, GPT_ODD),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--precision", choices=DTYPES, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--device", type=use_device, default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--meet", type=Path, help="under mpirun: a new file that the ranks share")
    flags = parser.parse_args()

    rank = torch_ranks.join(flags.meet) if flags.meet else 0
    resident = idle_process()
    torch.manual_seed(rank)
    work = WORKLOADS[flags.workload]
    if flags.workload == "gpt2" and flags.device.type == "cuda":
        work = language_model(Gpt, GPT2_ON_GPU)
    settings = flags.precision, flags.compile, flags.device
    trainer = Trainer(work.model(), work.loss, work.optimizer, *settings, work.clip_norm)
    batches = itertools.cycle(
        [[part.to(flags.device) for part in work.random_batch()] for _ in range(BATCHES)]
    )
    ms = median_ms(
        lambda: trainer.step(*next(batches)),
        trainer.wait,
        flags.seconds,
        torch_ranks.mean_over_ranks,
    )
    torch_ranks.leave()
    if rank == 0:
        parameters = sum(each.numel() for each in trainer.model.parameters())
        result = {"ms": ms, "parameters": parameters}
        print(json.dumps({**result, **resident.figures(), "version": torch.__version__}))


if __name__ == "__main__":
    main()
