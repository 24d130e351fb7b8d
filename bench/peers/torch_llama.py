"""A Llama in PyTorch, written for speed: joined projections, and rotations from a table."""

import torch
from gpt_size import Size
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

EPS, ROPE_BASE = 1e-5, 10000


class Rope(nn.Module):
    """Turns pairs that have one feature in each half of a head."""

    def __init__(self, context: int, features: int) -> None:
        super().__init__()
        frequencies = ROPE_BASE ** (-torch.arange(0, features, 2) / features)
        angles = torch.outer(torch.arange(context), frequencies)[:, None]
        self.cos = nn.Buffer(torch.cat((angles.cos(), angles.cos()), -1))
        self.sin = nn.Buffer(torch.cat((-angles.sin(), angles.sin()), -1))

    def forward(self, x: Tensor) -> Tensor:
        swapped = x.roll(x.size(-1) // 2, -1)
        return torch.addcmul(x * self.cos.to(x.dtype), swapped, self.sin.to(x.dtype))


class Block(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width, self.features = size.width, size.width // size.heads
        self.heads = size.heads, size.heads // 2, size.heads // 2
        self.rope = Rope(size.context, self.features)
        self.norm1, self.norm2 = nn.RMSNorm(width, EPS), nn.RMSNorm(width, EPS)
        self.qkv = nn.Linear(width, sum(self.heads) * self.features, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.up = nn.Linear(width, 2 * 3 * width, bias=False)
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (-1, self.features)).split(self.heads, 2)
        q, k, v = (part.transpose(1, 2) for part in (self.rope(q), self.rope(k), v))
        heads = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        gate, value = self.up(self.norm2(x)).chunk(2, 2)
        return x + self.down(silu(gate) * value)


def llama(size: Size) -> nn.Module:
    tokens = nn.Embedding(size.vocabulary, size.width)
    nn.init.normal_(tokens.weight, std=0.02)
    return nn.Sequential(
        tokens,
        *(Block(size) for _ in range(size.layers)),
        nn.RMSNorm(size.width, EPS),
        nn.Linear(size.width, size.vocabulary, bias=False),
    )
