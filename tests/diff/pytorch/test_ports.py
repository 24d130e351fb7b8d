"""PyTorch's ports of the GPT and the ResNet, right and with planted faults, through `reel diff`."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from functools import partial
from pathlib import Path

import torch
import torch_gpt
import torch_models
from gpt_size import Size
from reel_record import Recorder, recorded
from torch import nn
from torch.nn.functional import cross_entropy, gelu

STEPS = 5
SIZE = Size(layers=2, width=64, heads=4, vocabulary=96, batch=4, context=16)
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
OPTIMIZERS = {
    "adamw": torch.optim.AdamW,
    "sgd": partial(torch.optim.SGD, lr=0.01, momentum=0.9),
}


class StockGpt(nn.Module):
    """Of PyTorch's own layers, which have Reel's names."""

    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(SIZE.vocabulary, SIZE.width)
        self.positions = nn.Embedding(SIZE.context, SIZE.width)
        sizes = SIZE.width, SIZE.heads, 4 * SIZE.width
        settings = {"batch_first": True, "norm_first": True}
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(*sizes, 0, partial(gelu, approximate="tanh"), **settings)
            for _ in range(SIZE.layers)
        )
        self.norm = nn.LayerNorm(SIZE.width)
        self.head = nn.Linear(SIZE.width, SIZE.vocabulary, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, tokens):
        x = self.tokens(tokens) + self.positions(torch.arange(SIZE.context))
        mask = nn.Transformer.generate_square_subsequent_mask(SIZE.context)
        for block in self.blocks:
            x = block(x, mask, is_causal=True)
        return self.head(self.norm(x))


# Each port: Reel's model, PyTorch's, and Reel's names as PyTorch has them.
PORTS = {
    "stock": ("gpt", StockGpt, ""),
    "gpt": (
        "gpt",
        partial(torch_gpt.Gpt, SIZE),
        "self_attn.in_proj_weight=qkv.weight self_attn.in_proj_bias=qkv.bias "
        "self_attn.out_proj=out linear1=up linear2=down",
    ),
    "resnet": (
        "resnet",
        torch_models.resnet,
        "^0=0.0 ^1=0.1 ^2=1 ^3=2 ^4=3 ^5=4 ^6=5 "
        "body.0=body.0.0 body.1=body.0.1 body.2=body.1 body.3=body.2.0 body.4=body.2.1",
    ),
}


def renamed(name, rules):
    table = dict(rule.split("=") for rule in rules.split())
    pattern = "|".join(rf"(?<!\w){key.replace('.', '[.]')}(?!\w)" for key in table)
    swap = {key.lstrip("^"): value for key, value in table.items()}
    return re.sub(pattern, lambda match: swap[match[0]], name) if table else name


def reversed_rules(rules):
    pairs = (rule.split("=") for rule in rules.split())
    back = [f"{'^' * ours.count('^')}{theirs}={ours.lstrip('^')}" for ours, theirs in pairs]
    # Only PyTorch's ResNet has these modules, under names that Reel gives to others.
    extra = ["^0=pair", "^6=flatten", "body.0=pair0", "body.2=pair2"] if "body" in rules else []
    return " ".join(back + extra)


class HalvedGradient(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, gradient):
        return gradient / 2


class Ports(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.reel, self.torch = self.folder / "reel.h5", self.folder / "torch.h5"

    def train_both(self, port, optimizer="adamw", precision="fp32", plant=None, make=None):
        name, make_model, self.rules = PORTS[port]
        self.port_run = [os.environ["REEL_PORT_RUN"], name, optimizer, precision]
        subprocess.run([*self.port_run, self.reel], check=True)
        model = make_model()
        weights = recorded(self.reel, 0, "start", "parameter", "buffer")
        weights = {renamed(path, self.rules): value for path, value in weights.items()}
        self.assertLessEqual({*model.load_state_dict(weights, False).missing_keys}, {"head.weight"})
        if plant:
            plant(model)
        optim = (make or OPTIMIZERS[optimizer])(model.parameters())
        scaler = torch.amp.GradScaler("cpu", 1024, enabled=precision == "fp16")
        with Recorder(self.torch, model, optim, scaler=scaler) as recorder:
            for step in range(STEPS):
                with torch.autocast("cpu", DTYPES[precision], enabled=precision != "fp32"):
                    logits = model(recorded(self.reel, step, "forward", "input")["0"]).flatten(
                        0, -2
                    )
                    loss = cross_entropy(logits, torch.arange(len(logits)) % logits.shape[1])
                scaler.scale(loss).backward()
                scaler.unscale_(optim)
                if optimizer == "adamw":
                    nn.utils.clip_grad_norm_(model.parameters(), 1)
                scaler.step(optim)
                scaler.update()
                optim.zero_grad()
                recorder.step()

    def verdicts(self):
        """Of the two files either way round, and of Reel following PyTorch's in single steps."""
        diff, back = [os.environ["REEL_COMMAND"], "diff", "--json"], reversed_rules(self.rules)
        commands = {
            "Reel against PyTorch": [*diff, "--rename", self.rules, self.reel, self.torch],
            "PyTorch against Reel": [*diff, "--rename", back, self.torch, self.reel],
            "single steps": [*self.port_run, self.torch, back],
        }
        for way, command in commands.items():
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertIn(done.returncode, (0, 1), done.stderr)
            yield way, done.returncode, json.loads(done.stdout)

    def assert_passes(self, *settings):
        self.train_both(*settings)
        for way, status, report in self.verdicts():
            with self.subTest(settings=settings, way=way):
                self.assertEqual((status, report["first"]), (0, None))
                self.assertEqual(report["steps"], STEPS)
                self.assertGreater(report["compared"], 150 * STEPS)

    def assert_found(self, phase, module):
        for way, status, report in self.verdicts():
            first = report["first"] or {}
            path = renamed(module, self.rules) if way != "Reel against PyTorch" else module
            with self.subTest(way=way):
                self.assertEqual(
                    (status, first.get("phase"), first.get("module")), (1, phase, path)
                )

    def test_the_gpt_passes(self):
        self.assert_passes("gpt")
        self.assert_passes("stock")

    def test_the_resnet_passes(self):
        self.assert_passes("resnet", "sgd")
        self.assert_passes("resnet", "adamw")

    def test_the_gpt_passes_in_half_precision(self):
        self.assert_passes("gpt", "adamw", "bf16")
        self.assert_passes("gpt", "adamw", "fp16")

    def test_a_wrong_epsilon(self):
        self.train_both("gpt", plant=lambda m: setattr(m.blocks[1].norm2, "eps", 1e-6))
        self.assert_found("forward", "blocks.1.norm2")

    def test_the_other_gelu(self):
        self.train_both("stock", plant=lambda m: setattr(m.blocks[1], "activation", gelu))
        self.assert_found("forward", "blocks.1")

    def test_a_transposed_square_weight(self):
        def plant(model):
            out = model.blocks[1].out
            out.forward = lambda x: x @ out.weight + out.bias

        self.train_both("gpt", plant=plant)
        self.assert_found("forward", "blocks.1.self_attn.out_proj")

    def test_a_wrong_gradient_under_a_right_forward(self):
        def plant(model):
            norm = model.blocks[0].norm2
            norm.forward = lambda x: nn.LayerNorm.forward(norm, HalvedGradient.apply(x))

        self.train_both("gpt", plant=plant)
        self.assert_found("backward", "blocks.0.norm2")

    def test_adams_decay_for_adamws(self):
        self.train_both("gpt", make=partial(torch.optim.Adam, weight_decay=0.01))
        self.assert_found("update", "tokens")

    def test_a_wrong_momentum_in_a_batch_norm(self):
        self.train_both("resnet", "sgd", plant=lambda m: setattr(m[3].shortcut[1], "momentum", 0.9))
        self.assert_found("update", "4.shortcut.1")
