"""The recipe of examples/fashion_mnist.c in PyTorch. Prints a line of JSON."""

import argparse
import copy
import gzip
import itertools
import json
import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_trainer import DTYPES, Trainer, channels_last, idle_process, use_device

SIDE, CLASSES, EPOCHS, BATCH, TEST_BATCH = 28, 10, 3, 128, 250
PEAK_RATE = 3e-3


def read_bytes(path: Path, header: int) -> Tensor:
    packed = path.with_suffix(".gz")
    data = path.read_bytes() if path.exists() else gzip.decompress(packed.read_bytes())
    return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header)


def read_dataset(folder: Path, part: str, device: torch.device) -> tuple[Tensor, Tensor]:
    """The images are moved and normalised once, off the clock. Reel does both in every step."""
    images = read_bytes(folder / f"{part}-images-idx3-ubyte", 16).reshape(-1, 1, SIDE, SIDE)
    labels = read_bytes(folder / f"{part}-labels-idx1-ubyte", 8)
    return (images.to(device) / 255 - 0.286) / 0.353, labels.to(device).long()


def stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
    )


def network() -> nn.Module:
    return nn.Sequential(
        stage(1, 32),
        stage(32, 64),
        nn.Flatten(),
        nn.Linear(64 * (SIDE // 4) ** 2, 128),
        nn.ReLU(inplace=True),
        nn.Linear(128, CLASSES),
    )


def batches(images: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Indexing the whole set is much faster than a DataLoader."""
    for _ in range(EPOCHS):
        for chosen in torch.randperm(len(images), device=images.device).split(BATCH):
            yield channels_last(images.index_select(0, chosen)), labels.index_select(0, chosen)


def warm_up(trainer: Trainer, images: Tensor, labels: Tensor) -> None:
    """Compiles for the full and the last batch, off the clock, and leaves the model as it was."""
    state = copy.deepcopy(trainer.model.state_dict())
    for size in {BATCH, len(images) % BATCH or BATCH}:
        trainer.loss(channels_last(images[:size].clone()), labels[:size].clone()).backward()
        trainer.optimizer.zero_grad()
    trainer.model.load_state_dict(state)
    trainer.wait()


def train(trainer: Trainer, images: Tensor, labels: Tensor, stop_after: int | None) -> float:
    """Returns the seconds that it took."""
    steps = EPOCHS * math.ceil(len(images) / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(trainer.optimizer, PEAK_RATE, total_steps=steps)
    start = time.perf_counter()
    for x, y in itertools.islice(batches(images, labels), stop_after):
        trainer.step(x, y)
        schedule.step()
    trainer.wait()
    return time.perf_counter() - start


def accuracy(trainer: Trainer, images: Tensor, labels: Tensor) -> float:
    trainer.model.eval()
    with torch.no_grad():
        guesses = [trainer.predict(channels_last(x)).argmax(1) for x in images.split(TEST_BATCH)]
    return float((torch.cat(guesses) == labels).double().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=DTYPES, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--stop-after", type=int)
    parser.add_argument("--device", type=use_device, default="cpu")
    parser.add_argument("--compile", action="store_true")
    flags = parser.parse_args()

    resident = idle_process()
    torch.manual_seed(flags.seed)
    train_set = read_dataset(flags.data, "train", flags.device)
    test_set = read_dataset(flags.data, "t10k", flags.device)
    adamw = partial(torch.optim.AdamW, lr=PEAK_RATE, weight_decay=0.01, fused=True)
    trainer = Trainer(network(), cross_entropy, adamw, flags.precision, flags.compile, flags.device)
    warm_up(trainer, *train_set)
    seconds = train(trainer, *train_set, flags.stop_after)
    result = {"train_seconds": seconds, "test_accuracy": accuracy(trainer, *test_set)}
    print(json.dumps({**result, **resident.figures(), "version": torch.__version__}))


if __name__ == "__main__":
    main()
