"""The sizes of the language models, as in bench/workloads.c."""

from typing import NamedTuple


class Size(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    batch: int
    context: int


GPT = Size(4, 256, 4, 4096, 8, 128)
GPT2 = Size(12, 768, 12, 50257, 4, 256)
GPT2_ON_GPU = GPT2._replace(batch=16, context=1024)
GPT_ODD = Size(4, 200, 4, 5003, 7, 77)
LLAMA = Size(4, 256, 4, 4096, 8, 128)
LSTM = Size(2, 256, 0, 256, 32, 64)
