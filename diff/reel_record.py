"""Records a PyTorch run for `reel diff`. Copy this file; it needs only torch and h5py.

    with Recorder("run.h5", model, optimizer) as recorder:
        for batch in batches:
            ...  # forward, backward, the optimizer's step
            recorder.step()

docs/recordings.md has the format.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.utils._pytree import tree_leaves, tree_map

HALVES = {torch.float16: "f16", torch.bfloat16: "bf16"}
WIDENED = {torch.bfloat16: torch.float32, torch.int16: torch.int32}

Writer = Callable[[Tensor], None]


def distinct_tensors(values: Any) -> Iterator[tuple[int, Tensor]]:
    """Tensors are numbered as Reel's are: None takes a number, and a flag does not."""
    places = [x for x in tree_leaves(values) if x is None or isinstance(x, Tensor)]
    for index, x in enumerate(places):
        if x is not None and not any(x is earlier for earlier in places[:index]):
            yield index, x


def annotate(attributes: h5py.AttributeManager, **values: Any) -> None:
    """Strings get a fixed length: damage to the others can crash HDF5 as it reads them."""
    for key, value in values.items():
        if isinstance(value, str):
            text = value.encode()
            attributes.create(key, text, dtype=h5py.string_dtype(length=len(text) + 1))
        else:
            attributes[key] = value


def in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def recorded(path: str | Path, step: int, phase: str, *roles: str) -> dict[str, Tensor]:
    """Some of a step's entries by path, of each module's first call. ("start", "parameter",
    "buffer") gives the initial state_dict, and ("forward", "input") the model's input as "0"."""
    found = {}
    with h5py.File(path) as file:
        for entry in file[f"steps/{step}"].values():
            texts = {k: v.decode() if isinstance(v, bytes) else v for k, v in entry.attrs.items()}
            if texts["phase"] == phase and texts["role"] in roles and not texts.get("call"):
                name = f"{texts['module']}.{texts['name']}".lstrip(".")
                found[name] = torch.as_tensor(entry[...])
    return found


class InputGradient:
    """Sums what the nodes of one call send to one of its inputs. Those are found by walking the
    graph, since a module's backward hook forbids in-place ops and reorders sums."""

    def __init__(self, x: Tensor, write: Writer) -> None:
        self.write, self.version = write, x._version
        self.edge = tuple(get_gradient_edge(x)[:2])
        # An in-place op on a view sends its gradient to the view's base.
        base = x._base if x._base is not None and x._base.requires_grad else x
        self.base_edge = tuple(get_gradient_edge(base)[:2])
        self.window = x.shape, x.stride(), x.storage_offset() - base.storage_offset()
        self.senders = self.heard = 0
        self.sum: Tensor | None = None

    def listen(self, nodes: set[Any], was_changed: bool) -> Iterator[Any]:
        for node in nodes:
            for place, edge in enumerate(node.next_functions):
                if edge == self.edge or (was_changed and edge == self.base_edge):
                    self.senders += 1
                    yield node.register_hook(partial(self.hear, place, edge != self.edge))
        self.edge = self.base_edge = ()  # they would keep the graph alive

    def hear(self, place: int, is_of_base: bool, sent: Sequence[Tensor | None], _: Any) -> None:
        if (share := sent[place]) is not None:
            share = share.as_strided(*self.window) if is_of_base else share
            self.sum = share.detach().clone() if self.sum is None else self.sum + share.detach()
        self.heard += 1
        if self.heard == self.senders:
            self.finish()
        elif self.heard == 1:  # a pass need not reach every sender
            torch.autograd.Variable._execution_engine.queue_callback(self.finish)

    def finish(self) -> None:
        if self.sum is not None:
            self.write(self.sum)
        self.sum, self.heard = None, 0


def nodes_since(began: int, outputs: list[Tensor]) -> set[Any]:
    nodes, waiting = set(), [y.grad_fn for y in outputs]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in nodes and node._sequence_nr() >= began:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return nodes


class Call(NamedTuple):
    number: int
    began: int
    inputs: list[tuple[Tensor, InputGradient]]


class Recorder:
    """Give it the model itself, not a wrapper such as DistributedDataParallel. Among several ranks,
    each writes a file of its own, such as run.rank0.h5. `include` and `exclude` are shell patterns
    for paths, separated by spaces; one that matches a module covers all within it."""

    def __init__(
        self,
        path: str | Path,
        model: nn.Module,
        *optimizers: torch.optim.Optimizer,
        scaler: torch.amp.GradScaler | None = None,
        include: str = "",
        exclude: str = "",
    ) -> None:
        self.model, self.optimizers, self.scaler = model, optimizers, scaler
        self.include, self.exclude = include.split(), exclude.split()
        self.modules = dict(model.named_modules())
        names = [*self.modules, *model.state_dict()]
        for pattern in self.include:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise ValueError(f"the pattern {pattern!r} to include matches nothing")
        self.file = self.create(Path(path))
        self.steps = self.entries = 0
        self.seen: Counter[Any] = Counter()  # calls and passes, in this step
        self.running: list[Call] = []
        self.watched: set[Tensor] = set()
        # SGD keeps no count of its updates, which Reel does.
        self.updates: Counter[Tensor] = Counter()
        self.is_fresh = not any(optimizer.state for optimizer in optimizers)
        self.updated: set[torch.optim.Optimizer] = set()
        self.step_hooks: list[Any] = []
        self.hooks = [each.register_step_post_hook(self.note_update) for each in optimizers]
        for name, module in self.modules.items():
            if not name or self.is_chosen(name):
                before, after = partial(self.enter, name), partial(self.leave, name)
                self.hooks.append(module.register_forward_pre_hook(before, with_kwargs=True))
                self.hooks.append(module.register_forward_hook(after, always_call=True))
        self.watch_parameters()
        self.write_state("start")

    def step(self) -> None:
        """Call it after each update. The file is then whole."""
        self.write_state("update")
        scaled = self.scaler is not None and self.scaler.is_enabled()
        self.group().attrs["skipped"] = int(scaled and len(self.updated) < len(self.optimizers))
        self.file.flush()
        self.steps, self.entries = self.steps + 1, 0
        for hook in self.step_hooks:
            hook.remove()
        for kept in self.step_hooks, self.seen, self.updated:
            kept.clear()

    def close(self) -> None:
        for hook in self.hooks + self.step_hooks:
            hook.remove()
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def create(path: Path) -> h5py.File:
        world = torch.distributed
        joined = world.is_available() and world.is_initialized()
        rank, ranks = (world.get_rank(), world.get_world_size()) if joined else (0, 1)
        own = path.with_suffix(f".rank{rank}{path.suffix}") if ranks > 1 else path
        file = h5py.File(own, "w", libver=("v108", "v108"))  # whose metadata has checksums
        file.attrs.update(reel_recording=1, rank=rank, ranks=ranks)
        file.create_group("steps")
        return file

    def is_chosen(self, path: str) -> bool:
        def covered(patterns: list[str]) -> bool:
            return any(fnmatchcase(path, p) or fnmatchcase(path, f"{p}.*") for p in patterns)

        return (not self.include or covered(self.include)) and not covered(self.exclude)

    def group(self) -> h5py.Group:
        return self.file.require_group(f"steps/{self.steps}")

    def write(self, phase: str, role: str, module: str, name: str, x: Tensor, **more: Any) -> None:
        x = (x.to_dense() if x.is_sparse else x).detach().cpu()
        if x.dtype in HALVES:
            more["dtype"] = HALVES[x.dtype]
        if scale := more.get("loss_scale"):
            x = x.to(torch.promote_types(x.dtype, torch.float32)) / scale
        values = x.to(WIDENED.get(x.dtype, x.dtype)).numpy()
        title = f"{self.entries} {role} {module}{'.' if module else ''}{name}".replace("/", "|")
        kind = type(self.modules[module]).__name__
        attributes = self.group().create_dataset(title, data=values).attrs
        given = {"phase": phase, "role": role, "module": module, "name": name, "kind": kind}
        annotate(attributes, **given, **{key: value for key, value in more.items() if value})
        self.entries += 1

    def write_gradient(
        self, role: str, module: str, name: str, call: int, x: Tensor | None
    ) -> None:
        if x is not None:
            key = role, module, name, call
            scale = self.scaler.get_scale() if self.scaler else 1
            more = {"call": call, "pass": self.seen[key], "loss_scale": scale != 1 and scale}
            self.seen[key] += 1
            self.write("backward", role, module, name, x, **more)

    def write_state(self, phase: str) -> None:
        named = {"parameter": self.model.named_parameters(), "buffer": self.model.named_buffers()}
        for role, tensors in named.items():
            for path, tensor in tensors:
                if self.is_chosen(path):
                    module, _, name = path.rpartition(".")
                    for key, value in self.state_of(tensor).items():
                        self.write(phase, "optimizer_state", module, f"{name}.{key}", value)
                    self.write(phase, role, module, name, tensor)

    def state_of(self, parameter: Tensor) -> dict[str, Tensor]:
        state = {k: v for each in self.optimizers for k, v in each.state.get(parameter, {}).items()}
        if state and self.is_fresh:
            state.setdefault("step", self.updates[parameter])
        if "step" in state:
            state = {"step": int(state.pop("step")), **state} if state["step"] > 0 else {}
        return {
            k: torch.as_tensor(v) for k, v in state.items() if isinstance(v, Tensor | int | float)
        }

    def note_update(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if not getattr(optimizer, "found_inf", False):  # a fused optimizer skips by itself
            self.updated.add(optimizer)
            groups = optimizer.param_groups
            self.updates.update(p for g in groups for p in g["params"] if p.grad is not None)

    def watch_parameters(self) -> None:
        for path, parameter in self.model.named_parameters():
            if parameter.requires_grad and parameter not in self.watched and self.is_chosen(path):
                module, _, name = path.rpartition(".")
                write = partial(self.write_gradient, "parameter_grad", module, name, 0)
                self.hooks.append(parameter.register_hook(write))
                self.watched.add(parameter)

    def watch(self, y: Tensor, write: Writer) -> None:
        """A tensor's gradient goes first to the outermost of the modules that return it."""
        node, output = get_gradient_edge(y)[:2]
        writers = node.metadata.setdefault((id(self), self.steps, output), [])

        def tell(gradient: Tensor) -> None:
            for writer in reversed(writers):
                writer(gradient)

        if not writers:
            self.step_hooks.append(y.register_hook(tell))
        writers.append(write)

    def enter(self, path: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        if in_backward():  # a checkpointed module is running again
            return
        call, in_eval = self.seen[path], int(not path and not module.training)
        self.seen[path] += 1
        inputs: list[tuple[Tensor, InputGradient]] = []
        self.running.append(Call(call, 0, inputs))
        if not path:
            self.watch_parameters()
        if kwargs:
            bound = inspect.signature(module.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args = list(bound.arguments.values())
        for index, x in distinct_tensors(args):
            self.write("forward", "input", path, str(index), x, call=call, eval=in_eval)
            if torch.is_autocast_enabled(x.device.type):
                half = HALVES[torch.get_autocast_dtype(x.device.type)]
                annotate(self.group().attrs, precision=half)
            if x.requires_grad and torch.is_grad_enabled():
                write = partial(self.write_gradient, "input_grad", path, str(index), call)
                inputs.append((x, InputGradient(x, write)))
        self.running[-1] = Call(call, torch.autograd._get_sequence_nr(), inputs)

    def leave(self, path: str, _module: nn.Module, _args: Any, result: Any) -> Any:
        if in_backward():
            return None
        call, began, inputs = self.running.pop()
        unchanged = {x: gradient for x, gradient in inputs if x._version == gradient.version}
        outputs, copies = list(distinct_tensors(result)), {}
        for index, y in outputs:
            self.write("forward", "output", path, str(index), y, call=call)
            if not y.requires_grad or not torch.is_grad_enabled():
                continue
            if y in unchanged:
                self.watch(y, unchanged[y].write)
                inputs = [(x, gradient) for x, gradient in inputs if x is not y]
            elif y._base is not None or len(outputs) > 1:
                # A view loses its hook to an in-place op, and one output may feed another.
                copies[y] = y.clone()
            self.watch(
                copies.get(y, y),
                partial(self.write_gradient, "output_grad", path, str(index), call),
            )
        nodes = nodes_since(began, [y for _, y in outputs]) if inputs else set()
        for x, gradient in inputs:
            self.step_hooks += gradient.listen(nodes, x not in unchanged)
        swap = partial(tree_map, lambda y: copies.get(y, y) if isinstance(y, Tensor) else y)
        return swap(result) if copies else None
