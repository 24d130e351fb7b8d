"""What reel_record.py writes. The expected values are worked out by hand."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import h5py
import torch
from reel_record import Recorder, recorded
from torch import distributed, nn
from torch.utils.checkpoint import checkpoint


def scaling(factor, bias=False):
    layer = nn.Linear(1, 1, bias)
    nn.init.constant_(layer.weight, factor)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def leaf(*values):
    return torch.tensor(values, dtype=torch.float32).reshape(1, -1, 1).requires_grad_()


class Mix(nn.Module):
    def forward(self, a, flag=False, b=None):
        product = a * b
        return product, (product + a, None)


class ChangesView(nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        return self.relu((2 * x)[:, 1:])


class Checkpointed(nn.Sequential):
    def forward(self, x):
        return checkpoint(super().forward, x, use_reentrant=False)


def train_as_rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", (folder / "meet").as_uri(), rank=rank, world_size=2)
    model = scaling(2)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    wrapped = nn.parallel.DistributedDataParallel(model)
    with Recorder(folder / "run.h5", model, optimizer) as recorder:
        wrapped(leaf(1 + 2 * rank)).backward()
        optimizer.step()
        recorder.step()
    distributed.destroy_process_group()


class Recordings(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "run.h5"

    def entries(self, phase, step=0):
        """In order, as "role module.name call pass", each with its values."""
        with h5py.File(self.path) as file:
            group = file[f"steps/{step}"]
            found = {}
            for title in sorted(group, key=lambda title: int(title.split()[0])):
                stored = group[title].attrs.items()
                given = {k: v.decode() if isinstance(v, bytes) else v for k, v in stored}
                if given["phase"] == phase:
                    key = f"{title.split(' ', 1)[1]} {given.get('call', 0)} {given.get('pass', 0)}"
                    found[key.removesuffix(" 0 0")] = group[title][...].flatten().tolist()
            return found

    def reel_diff(self, *arguments):
        command = [os.environ["REEL_COMMAND"], "diff", "--json", *arguments]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def test_an_in_place_relu_on_a_layers_view(self):
        model = nn.Sequential(scaling(2, bias=True), nn.ReLU(inplace=True))
        with Recorder(self.path, model):
            (7 * model(leaf(5, -1))).sum().backward()
        self.assertEqual(self.entries("forward")["output 0.0"], [10, -2])
        gradients = self.entries("backward")
        self.assertEqual(
            [item for item in gradients.items() if "parameter" not in item[0]],
            [
                ("output_grad 0", [7, 7]),
                ("output_grad 1.0", [7, 7]),
                ("input_grad 1.0", [7, 0]),
                ("output_grad 0.0", [7, 0]),
                ("input_grad 0.0", [14, 0]),
                ("input_grad 0", [14, 0]),
            ],
        )
        self.assertEqual(gradients["parameter_grad 0.weight"], [35])

    def test_an_in_place_relu_on_a_slice(self):
        with Recorder(self.path, model := ChangesView()):
            model(leaf(1, -2, 3)).sum().backward()
        self.assertEqual(self.entries("backward")["input_grad relu.0"], [0, 1])
        self.assertEqual(self.entries("backward")["input_grad 0"], [0, 0, 2])

    def test_a_gradient_is_only_what_crosses_the_call(self):
        with Recorder(self.path, model := Mix()):
            a = -leaf(-2)
            before = 1000 * a
            product, (total, _) = model(a, b=leaf(3))
            (before + 10 * product + total + model(a, True, a)[0]).backward()
        expected = {"output_grad 0": [10], "output_grad 1": [1], "output_grad 0 1 0": [1]}
        expected |= {"input_grad 0": [34], "input_grad 1": [22], "input_grad 0 1 0": [4]}
        self.assertEqual(self.entries("backward"), expected)

    def test_shared_and_checkpointed_modules_tied_weights_and_micro_batches(self):
        twice, tied = scaling(2), scaling(0)
        tied.weight = twice.weight
        model = Checkpointed(twice, nn.Identity(), twice, tied)
        with Recorder(self.path, model) as recorder:
            for x in 1, 2:
                model(leaf(x)).backward()
            recorder.step()
        outputs, gradients = self.entries("forward"), self.entries("backward")
        self.assertEqual(outputs["output 0.0 3 0"], [8])
        self.assertNotIn("output 0.0 4 0", outputs)
        self.assertEqual(gradients["input_grad 0.0 1 0"], [4])
        self.assertEqual(gradients["input_grad 1.0 1 0"], [4])
        self.assertEqual(gradients["parameter_grad 0.weight"], [12])
        self.assertEqual(gradients["parameter_grad 0.weight 0 1"], [24])
        self.assertEqual(self.entries("update"), {"parameter 0.weight": [2]})

    def test_gradients_are_free_of_the_scale_and_a_skipped_step_says_so(self):
        for fused in False, True:
            model, scaler = nn.Sequential(scaling(2), scaling(3)), torch.amp.GradScaler("cpu")
            optimizer = torch.optim.Adam(model.parameters(), fused=fused)
            with Recorder(self.path, model, optimizer, scaler=scaler) as recorder:
                for size in 1, 2**-30:
                    with torch.autocast("cpu", torch.float16):
                        scaler.scale(model(leaf(1)).float() * size).backward()
                    scaler.step(optimizer)
                    scaler.update()
                    optimizer.zero_grad()
                    recorder.step()
            with h5py.File(self.path) as file:
                self.assertEqual(dict(file["steps/0"].attrs), {"skipped": 1, "precision": b"f16"})
                self.assertEqual(file["steps/1"].attrs["skipped"], 0)
            self.assertEqual(len(self.entries("update", 0)), 2)
            self.assertEqual(self.entries("backward", 1)["output_grad 0.0"], [3 * 2**-30])
            self.assertEqual(self.entries("update", 1)["optimizer_state 0.weight.step"], [1])

    def test_patterns_frozen_parts_and_validation(self):
        model = nn.Sequential(scaling(2), nn.Sequential(scaling(1, bias=True), scaling(3)))
        model[1][0].weight.requires_grad = False
        with self.assertRaisesRegex(ValueError, "'fc' to include matches nothing"):
            Recorder(self.path, model, include="fc")
        with Recorder(self.path, model, include="1", exclude="1.1") as recorder:
            model(leaf(1)).backward()
            with torch.no_grad():
                model.eval()(leaf(4))
            recorder.step()
        self.assertEqual([*self.entries("update")], ["parameter 1.0.weight", "parameter 1.0.bias"])
        gradients = [key for key in self.entries("backward") if "parameter" in key]
        self.assertEqual(gradients, ["parameter_grad 1.0.bias"])
        self.assertEqual(self.entries("forward")["output 0 1 0"], [24])
        self.assertNotIn("output 1.1.0", self.entries("forward"))

    def test_recording_changes_no_bit_of_a_transformer(self):
        def train(records):
            torch.manual_seed(0)
            model = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
            optimizer = torch.optim.AdamW(model.parameters())
            recorder = Recorder(self.path, model, optimizer) if records else None
            for _ in range(3):
                model(torch.randn(3, 4, 8)).sin().sum().backward()
                optimizer.step()
            if recorder:
                recorder.close()
            return model.state_dict()

        torch.testing.assert_close(train(True), train(False), rtol=0, atol=0)

    def test_reel_reads_every_dtype(self):
        model = nn.Identity()
        dtypes = torch.float64, torch.float16, torch.bfloat16, torch.int16, torch.uint8, torch.bool
        with Recorder(self.path, model):
            for dtype in dtypes:
                model(torch.arange(3).to(dtype))
        report = self.reel_diff(self.path, self.path)
        self.assertEqual((report["compared"], report["precision"]), (2 * len(dtypes), "bf16"))

    def test_each_rank_writes_its_own_gradient_and_the_common_update(self):
        torch.multiprocessing.spawn(train_as_rank, (self.folder,), nprocs=2)
        for rank in 0, 1:
            own = self.folder / f"run.rank{rank}.h5"
            self.assertEqual(recorded(own, 0, "backward", "parameter_grad")["weight"], 1 + 2 * rank)
            self.assertEqual(recorded(own, 0, "update", "parameter")["weight"], 0)
        self.assertEqual(self.reel_diff(self.path, self.path)["ranks"], 2)
