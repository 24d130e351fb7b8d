"""Five workloads of bench/workloads.c in JAX, a step one compiled call. Prints a line of JSON."""

import argparse
import itertools
import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gpt_size import GPT, GPT2, Size
from jax import Array
from resident import Resident
from timing import BATCHES, median_ms

CLASSES = 10
DTYPES = {"fp32": jnp.float32, "bf16": jnp.bfloat16}

Tree = Any  # nested lists and tuples of arrays
random = np.random.default_rng(0)


class Layer(NamedTuple):
    weights: Tree
    statistics: Tree
    apply: Callable[[Tree, Tree, Array], tuple[Array, Tree]]  # gives the new statistics too


def uniform(fan_in: int, *shape: int) -> Array:
    return jnp.asarray(random.uniform(-1, 1, shape) / fan_in**0.5, jnp.float32)


def function(f: Callable[[Array], Array]) -> Layer:
    return Layer((), (), lambda _weights, _statistics, x: (f(x), ()))


def sequential(*layers: Layer) -> Layer:
    def apply(weights: Tree, statistics: Tree, x: Array) -> tuple[Array, Tree]:
        updated = []
        for layer, own_weights, own_statistics in zip(layers, weights, statistics, strict=True):
            x, new = layer.apply(own_weights, own_statistics, x)
            updated.append(new)
        return x, updated

    return Layer([each.weights for each in layers], [each.statistics for each in layers], apply)


def linear(inputs: int, outputs: int) -> Layer:
    def apply(weights: Tree, _statistics: Tree, x: Array) -> tuple[Array, Tree]:
        matrix, bias = weights
        return x @ matrix.astype(x.dtype) + bias.astype(x.dtype), ()

    return Layer((uniform(inputs, inputs, outputs), uniform(inputs, outputs)), (), apply)


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int) -> Layer:
    """A channels-last convolution, and a batch norm that computes in fp32."""
    padding, layout = [(kernel // 2, kernel // 2)] * 2, ("NHWC", "HWIO", "NHWC")

    def apply(weights: Tree, running: Tree, x: Array) -> tuple[Array, Tree]:
        filters, scale, shift = weights
        y = jax.lax.conv_general_dilated(
            x, filters.astype(x.dtype), (stride, stride), padding, dimension_numbers=layout
        ).astype(jnp.float32)
        mean, variance = y.mean((0, 1, 2)), y.var((0, 1, 2))
        y = (y - mean) * (scale * jax.lax.rsqrt(variance + 1e-5)) + shift
        return y.astype(x.dtype), (0.9 * running[0] + 0.1 * mean, 0.9 * running[1] + 0.1 * variance)

    filters = uniform(inputs * kernel**2, kernel, kernel, inputs, outputs)
    weights = (filters, jnp.ones(outputs), jnp.zeros(outputs))
    return Layer(weights, (jnp.zeros(outputs), jnp.ones(outputs)), apply)


relu, tanh = function(jax.nn.relu), function(jnp.tanh)


def residual(inputs: int, outputs: int, stride: int) -> Layer:
    body = sequential(
        conv_norm(inputs, outputs, 3, stride), relu, conv_norm(outputs, outputs, 3, 1)
    )
    changes = inputs != outputs or stride != 1
    shortcut = conv_norm(inputs, outputs, 1, stride) if changes else sequential()

    def apply(weights: Tree, statistics: Tree, x: Array) -> tuple[Array, Tree]:
        change, of_body = body.apply(weights[0], statistics[0], x)
        x, of_shortcut = shortcut.apply(weights[1], statistics[1], x)
        return jax.nn.relu(change + x), (of_body, of_shortcut)

    return Layer((body.weights, shortcut.weights), (body.statistics, shortcut.statistics), apply)


def layer_norm(width: int) -> Layer:
    def apply(weights: Tree, _statistics: Tree, x: Array) -> tuple[Array, Tree]:
        return jax.nn.standardize(x.astype(jnp.float32)) * weights[0] + weights[1], ()

    return Layer((jnp.ones(width), jnp.zeros(width)), (), apply)


def branch(width: int, dtype: Any, *layers: Layer) -> Layer:
    """x + layers(norm(x)). The stream stays in fp32, as under autocast."""
    norm, body = layer_norm(width), sequential(*layers)

    def apply(weights: Tree, _statistics: Tree, x: Array) -> tuple[Array, Tree]:
        normed = norm.apply(weights[0], (), x)[0].astype(dtype)
        return x + body.apply(weights[1], body.statistics, normed)[0], ()

    return Layer((norm.weights, body.weights), (), apply)


def mse(output: Array, target: Array) -> Array:
    return jnp.square(output - target).mean()


def cross_entropy(logits: Array, target: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), target[..., None], -1).mean()


def adamw(weight: Array, gradient: Array, moments: Tree, step: Array) -> tuple[Array, Tree]:
    mean = 0.9 * moments[0] + 0.1 * gradient
    square = 0.999 * moments[1] + 0.001 * gradient**2
    change = mean / (1 - 0.9**step) / (jnp.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return weight - 1e-3 * (change + 0.01 * weight), (mean, square)


def sgd(weight: Array, gradient: Array, moments: Tree, _step: Array) -> tuple[Array, Tree]:
    velocity = 0.9 * moments[0] + gradient
    return weight - 0.01 * velocity, (velocity,)


class Workload(NamedTuple):
    model: Layer
    loss: Callable[[Array, Array], Array]
    update: Callable[[Array, Array, Tree, Array], tuple[Array, Tree]]
    moments: int  # how many the update keeps for each weight
    random_batch: Callable[[], tuple[Array, Array]]
    clip_norm: float | None = None


def noise(*shape: int) -> Array:
    return jnp.asarray(random.standard_normal(shape), jnp.float32)


def labelled_noise(*shape: int) -> tuple[Array, Array]:
    return noise(*shape), jnp.asarray(random.integers(CLASSES, size=shape[0]))


def tiny() -> Workload:
    model = sequential(linear(16, 64), tanh, linear(64, 64), tanh, linear(64, 1))
    return Workload(model, mse, adamw, 2, lambda: (noise(32, 16), noise(32, 1)))


def mlp() -> Workload:
    model = sequential(linear(784, 512), relu, linear(512, 512), relu, linear(512, CLASSES))
    return Workload(model, cross_entropy, adamw, 2, lambda: labelled_noise(256, 784))


def resnet() -> Workload:
    model = sequential(
        conv_norm(1, 32, 3, 1),
        relu,
        residual(32, 32, 1),
        residual(32, 64, 2),
        residual(64, 128, 2),
        function(lambda x: x.mean((1, 2))),
        linear(128, CLASSES),
    )
    return Workload(model, cross_entropy, sgd, 1, lambda: labelled_noise(64, 28, 28, 1))


def transformer(size: Size, dtype: Any) -> Workload:
    width = size.width

    def attend(qkv: Array) -> Array:
        heads = jnp.split(qkv.reshape(*qkv.shape[:2], 3 * size.heads, -1), 3, 2)
        return jax.nn.dot_product_attention(*heads, is_causal=True).reshape(*qkv.shape[:2], width)

    layers = []
    for _ in range(size.layers):
        layers += [
            branch(width, dtype, linear(width, 3 * width), function(attend), linear(width, width)),
            branch(
                width,
                dtype,
                linear(width, 4 * width),
                function(jax.nn.gelu),
                linear(4 * width, width),
            ),
        ]
    body = sequential(*layers, layer_norm(width))

    def apply(weights: Tree, _statistics: Tree, tokens: Array) -> tuple[Array, Tree]:
        table, positions, rest = weights
        x = body.apply(rest, body.statistics, table[tokens] + positions)[0]
        return x.astype(dtype) @ table.astype(dtype).T, ()

    def tokens() -> Array:
        return jnp.asarray(random.integers(size.vocabulary, size=(size.batch, size.context)))

    tables = 0.02 * noise(size.vocabulary, width), 0.02 * noise(size.context, width)
    model = Layer((*tables, body.weights), (), apply)
    return Workload(model, cross_entropy, adamw, 2, lambda: (tokens(), tokens()), 1)


WORKLOADS: dict[str, Callable[[Any], Workload]] = {
    "tiny": lambda _dtype: tiny(),
    "mlp": lambda _dtype: mlp(),
    "resnet": lambda _dtype: resnet(),
    "gpt": partial(transformer, GPT),
    "gpt2": partial(transformer, GPT2),
}


class Trainer:
    """Each step donates its state to the next, so that XLA updates it in place."""

    def __init__(self, work: Workload, precision: str) -> None:
        self.work, self.dtype = work, DTYPES[precision]
        weights, self.structure = jax.tree.flatten(work.model.weights)
        moments = [tuple(jnp.zeros_like(each) for _ in range(work.moments)) for each in weights]
        self.state: Tree = (weights, moments, work.model.statistics, jnp.float32(1))
        self.compiled = jax.jit(self.next_state, donate_argnums=0)

    def loss(self, weights: Tree, statistics: Tree, x: Array, y: Array) -> tuple[Array, Tree]:
        nested = jax.tree.unflatten(self.structure, weights)
        x = x.astype(self.dtype) if x.dtype == jnp.float32 else x
        output, statistics = self.work.model.apply(nested, statistics, x)
        return self.work.loss(output.astype(jnp.float32), y), statistics

    def next_state(self, state: Tree, x: Array, y: Array) -> Tree:
        weights, moments, statistics, step = state
        gradients, statistics = jax.grad(self.loss, has_aux=True)(weights, statistics, x, y)
        if self.work.clip_norm:
            norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in gradients))
            gradients = [g * jnp.minimum(1, self.work.clip_norm / (norm + 1e-6)) for g in gradients]
        each = zip(weights, gradients, moments, strict=True)
        updated = [self.work.update(w, g, m, step) for w, g, m in each]
        return [w for w, _ in updated], [m for _, m in updated], statistics, step + 1

    def step(self, x: Array, y: Array) -> None:
        self.state = self.compiled(self.state, x, y)

    def wait(self) -> None:
        jax.block_until_ready(self.state)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--precision", choices=DTYPES, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    flags = parser.parse_args()

    jax.devices()  # loads the backend
    resident = Resident()
    work = WORKLOADS[flags.workload](DTYPES[flags.precision])
    trainer = Trainer(work, flags.precision)
    batches = itertools.cycle([work.random_batch() for _ in range(BATCHES)])
    ms = median_ms(lambda: trainer.step(*next(batches)), trainer.wait, flags.seconds)
    print(json.dumps({"ms": ms, **resident.figures(), "version": jax.__version__}))


if __name__ == "__main__":
    main()
