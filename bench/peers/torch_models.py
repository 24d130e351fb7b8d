"""The models of bench/models.c in PyTorch, but for the transformers."""

from functools import partial

import torch
from gpt_size import Size
from torch import Tensor, nn

CLASSES = 10

relu = partial(nn.ReLU, inplace=True)


def tiny() -> nn.Module:
    return nn.Sequential(
        nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1)
    )


def mlp(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(784, width), relu(), nn.Linear(width, width), relu(), nn.Linear(width, CLASSES)
    )


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_norm(inputs, outputs, 3, stride), relu(), conv_norm(outputs, outputs, 3, 1)
        )
        changes = inputs != outputs or stride != 1
        self.shortcut = conv_norm(inputs, outputs, 1, stride) if changes else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet() -> nn.Module:
    return nn.Sequential(
        conv_norm(1, 32, 3, 1),
        relu(),
        Residual(32, 32, 1),
        Residual(32, 64, 2),
        Residual(64, 128, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(128, CLASSES),
    )


def separable_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    depthwise = conv_norm(inputs, inputs, 3, stride, groups=inputs)
    return nn.Sequential(depthwise, relu(), conv_norm(inputs, outputs, 1, 1), relu())


def separable() -> nn.Module:
    return nn.Sequential(
        conv_norm(3, 32, 3, 2),
        relu(),
        separable_block(32, 64, 1),
        separable_block(64, 128, 2),
        separable_block(128, 128, 1),
        separable_block(128, 256, 2),
        separable_block(256, 256, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(256, CLASSES),
    )


class Lstm(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.tokens = nn.Embedding(size.vocabulary, size.width)
        self.lstm = nn.LSTM(size.width, size.width, size.layers, batch_first=True)
        self.head = nn.Linear(size.width, size.vocabulary)
        self.in_onednn = {torch.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported()}

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens)
        # Given fp32 under autocast, nn.LSTM calls oneDNN even where that lacks the type, and fails.
        dtype = torch.get_autocast_dtype("cpu")
        if torch.is_autocast_enabled("cpu") and not self.in_onednn.get(dtype):
            x = x.to(dtype)
        return self.head(self.lstm(x)[0])
