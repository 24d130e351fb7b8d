"""GPT-2 with quantized linears, and LoRA on them. The text is $REEL_TEXT, or else Reel's manual."""

import os
import re
import tempfile
import unittest
from pathlib import Path

import torch
from common import ROOT, model_folder, run_with_log
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

WINDOWS, CONTEXT, RANK = 16, 128, 8
LINEARS = {
    "self_attn.in_proj_": "attn.c_attn",
    "self_attn.out_proj.": "attn.c_proj",
    "linear1.": "mlp.c_fc",
    "linear2.": "mlp.c_proj",
}


def number_after(log: str, label: str) -> float:
    found = re.search(re.escape(label) + r"([\d.]+)", log)
    assert found, log
    return float(found[1])


def attach(linear: torch.nn.Module, adapters: dict[str, torch.Tensor], prefix: str) -> None:
    """PEFT's formula."""
    down, up, alpha = (adapters.pop(f"{prefix}lora_{name}") for name in ("A", "B", "alpha"))
    scaling = alpha.item() / len(down)
    linear.register_forward_hook(lambda _, x, y: y + x[0] @ down.T @ up.T * scaling)


class Gpt2Lora(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = model_folder("openai-community/gpt2")
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.text = Path(os.environ.get("REEL_TEXT") or self.scratch / "manual.txt")
        if not os.environ.get("REEL_TEXT"):
            self.text.write_bytes(b"".join(map(Path.read_bytes, sorted(ROOT.glob("docs/*.md")))))

    def gpt2(self, *flags: object) -> str:
        sizes = f"--context={CONTEXT} --validate={WINDOWS} --batch=2 --precision=fp32 --sample=0"
        return "".join(
            run_with_log("examples/gpt2", "--model", self.folder, *sizes.split(), *flags)
        )

    def untrained(self, *flags: object) -> str:
        return self.gpt2("--data", self.text, "--stop-after=0", *flags)

    def torch_loss(self, model: torch.nn.Module) -> float:
        tokenizer = AutoTokenizer.from_pretrained(self.folder)
        tokens = torch.tensor(tokenizer(self.text.read_bytes().decode(), verbose=False).input_ids)
        held_out = tokens[-(len(tokens) // 10) :][: WINDOWS * CONTEXT + 1]
        with torch.no_grad():
            logits = model(held_out[:-1].view(WINDOWS, CONTEXT)).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), held_out[1:]).item()

    def test_int8_loses_little(self) -> None:
        plain = number_after(self.untrained(), "val_loss=")
        log = self.untrained("--quantize=int8")
        print(f"f32: val_loss={plain}\nint8: {log}")
        self.assertAlmostEqual(number_after(log, "val_loss="), plain, delta=0.02)

    def test_lora_on_int4(self) -> None:
        saved, base = self.scratch / "adapters.safetensors", self.scratch / "base"
        training = f"--quantize=int4 --lora={RANK} --lr=1e-3 --steps=20".split()
        log = self.gpt2("--data", self.text, *training, "--save-adapters", saved, "--merge")
        print(f"int4: {log}adapters: {saved.stat().st_size} bytes")
        before = number_after(log, "pretrained model's validation loss is ")
        after = number_after(log, "val_loss=")
        self.assertLess(number_after(log, "MiB, "), 1 / 6)
        self.assertLess(after, before - 0.1)
        merged = number_after(log, "merged model's validation loss is ")
        self.assertGreater(before - merged, 0.8 * (before - after))  # int8 rounds a little away

        # PyTorch finds the same loss from the rounded weights and the adapters' own file.
        self.gpt2("--quantize=int4", "--export", base)
        model, adapters = AutoModelForCausalLM.from_pretrained(base), load_file(saved)
        for i, block in enumerate(model.transformer.h):
            for ours, theirs in LINEARS.items():
                attach(block.get_submodule(theirs), adapters, f"blocks.{i}.{ours}")
        self.assertFalse(adapters)
        expected = self.torch_loss(model)
        print(f"PyTorch: {expected:.4f}")
        self.assertAlmostEqual(after, expected, delta=1e-3)
