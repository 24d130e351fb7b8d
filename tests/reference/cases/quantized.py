"""Products with int8 and int4 weights, and LoRA by PEFT's formula."""

import torch
import torch.nn.functional as functional
from recorder import Recorder, integers, real
from torch import Tensor, nn


def packed_weight(rows: int, columns: int, code_bytes: int) -> Tensor:
    """Any codes, even in the padding, under scales of either sign."""
    blocks = -(-columns // 32)
    scales = real(rows, blocks, 1) / (16 if code_bytes == 16 else 256)
    codes = integers(rows, blocks, code_bytes, high=256).to(torch.uint8)
    return torch.cat([scales.half().view(torch.uint8), codes], -1)


def dequantize(packed: Tensor, columns: int) -> Tensor:
    scales, codes = packed[..., :2].contiguous().view(torch.float16), packed[..., 2:]
    if codes.shape[-1] == 16:
        values = torch.cat([codes & 15, codes >> 4], -1).double() - 8
    else:
        values = codes.view(torch.int8).double()
    return (scales.double() * values).flatten(1)[:, :columns]


def quantized_linear(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return functional.linear(x, dequantize(packed, x.shape[-1]), bias)


class LoraLinear(nn.Linear):
    def __init__(self, in_features: int, out_features: int, rank: int, alpha: float) -> None:
        super().__init__(in_features, out_features)
        self.lora_A = nn.Parameter(torch.empty(rank, in_features))
        self.lora_B = nn.Parameter(torch.empty(out_features, rank))
        self.scaling = alpha / rank

    def forward(self, x: Tensor) -> Tensor:
        change = functional.linear(functional.linear(x, self.lora_A), self.lora_B)
        return super().forward(x) + change * self.scaling


class LoraAttention(nn.MultiheadAttention):
    """As PEFT adapts it: PyTorch's own attention, run with the merged weight."""

    def __init__(self, width: int, heads: int, rank: int, alpha: float) -> None:
        super().__init__(width, heads)
        self.in_proj_lora_A = nn.Parameter(torch.empty(rank, width))
        self.in_proj_lora_B = nn.Parameter(torch.empty(3 * width, rank))
        self.scaling = alpha / rank


def attend(layer: LoraAttention, query: Tensor, memory: Tensor | None = None) -> Tensor:
    weight = layer.in_proj_weight + layer.scaling * layer.in_proj_lora_B @ layer.in_proj_lora_A
    memory = query if memory is None else memory
    result: Tensor = torch.func.functional_call(
        layer, {"in_proj_weight": weight}, (query, memory, memory)
    )[0]
    return result


def cases(r: Recorder) -> None:
    for code_bytes in 16, 32:
        for x, bias in (real(37), real(5)), (real(2, 3, 32), None), (real(3, 3, 41), real(5)):
            packed = packed_weight(5, x.shape[-1], code_bytes)
            r.function("quantized_linear", quantized_linear, x, packed, bias)
    r.module(
        "lora_linear", LoraLinear, real(2, 3, 6), in_features=6, out_features=5, rank=2, alpha=3.0
    )
    for inputs in [real(3, 2, 4)], [real(3, 2, 4), real(5, 2, 4)]:
        r.module(
            "lora_attention",
            LoraAttention,
            *inputs,
            call=attend,
            width=4,
            heads=2,
            rank=2,
            alpha=1.0,
        )
