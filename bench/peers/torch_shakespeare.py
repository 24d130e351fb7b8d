"""The default recipe of examples/gpt.c in PyTorch. Prints a line of JSON."""

import argparse
import json
import math
import time
from pathlib import Path

import torch
from gpt_size import Size
from torch import Tensor, nn
from torch_gpt import Gpt, token_loss
from torch_trainer import DTYPES, Trainer, idle_process, use_device

LAYERS, WIDTH, HEADS, BATCH, CONTEXT = 4, 128, 4, 12, 64
STEPS, WARMUP = 2000, 100


def model(vocabulary: int) -> nn.Module:
    gpt = Gpt(Size(LAYERS, WIDTH, HEADS, vocabulary, BATCH, CONTEXT), bias=False)
    for name, weight in gpt.named_parameters():
        ends_branch = name.endswith(("out.weight", "down.weight"))
        if weight.dim() == 2:
            nn.init.normal_(weight, std=0.02 / (math.sqrt(2 * LAYERS) if ends_branch else 1))
    return gpt


def adamw(weights: list[nn.Parameter]) -> torch.optim.Optimizer:
    groups = [
        {"params": [x for x in weights if x.dim() == 2], "weight_decay": 0.1},
        {"params": [x for x in weights if x.dim() < 2], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, lr=1e-3, betas=(0.9, 0.99), fused=True)


def rate_factor(step: int) -> float:
    if step < WARMUP:
        return (step + 1) / WARMUP
    return 0.1 + 0.45 * (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP)))


def windows(tokens: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    places = starts[:, None] + torch.arange(CONTEXT, device=tokens.device)
    return tokens[places], tokens[places + 1]


def train(trainer: Trainer, tokens: Tensor, steps: int) -> float:
    """Returns the seconds that it took. A first pass, off the clock, compiles."""
    schedule = torch.optim.lr_scheduler.LambdaLR(trainer.optimizer, rate_factor)
    starts = torch.randint(len(tokens) - CONTEXT, (steps, BATCH), device=tokens.device)
    trainer.loss(*windows(tokens, starts[0])).backward()
    trainer.optimizer.zero_grad()
    trainer.wait()
    start = time.perf_counter()
    for batch in starts:
        trainer.step(*windows(tokens, batch))
        schedule.step()
    trainer.wait()
    return time.perf_counter() - start


def validation_loss(trainer: Trainer, tokens: Tensor) -> float:
    starts = torch.arange((len(tokens) - 1) // CONTEXT, device=tokens.device) * CONTEXT
    with torch.no_grad():
        batches = (windows(tokens, some) for some in starts.split(BATCH))
        return sum(float(token_loss(trainer.predict(x), y)) * len(x) for x, y in batches) / len(
            starts
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=DTYPES, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--stop-after", type=int, default=STEPS)
    parser.add_argument("--device", type=use_device, default="cpu")
    parser.add_argument("--compile", action="store_true")
    flags = parser.parse_args()

    resident = idle_process()
    torch.manual_seed(flags.seed)
    text = torch.frombuffer(bytearray(flags.data.read_bytes()), dtype=torch.uint8)
    vocabulary, tokens = text.to(flags.device).unique(return_inverse=True)
    cut = len(tokens) - len(tokens) // 10
    trainer = Trainer(
        model(len(vocabulary)), token_loss, adamw, flags.precision, flags.compile, flags.device, 1
    )
    seconds = train(trainer, tokens[:cut], min(flags.stop_after, STEPS))
    result = {"train_seconds": seconds, "val_loss": validation_loss(trainer, tokens[cut:])}
    print(json.dumps({**result, **resident.figures(), "version": torch.__version__}))


if __name__ == "__main__":
    main()
