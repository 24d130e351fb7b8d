"""TensorBoard reads Reel's event files: afterwards, and while runs are killed and resumed."""

import ctypes as c
import json
import math
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import reel
from reel import Pointer, declare
from tensorboard.backend.event_processing import event_accumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

Curve = list[tuple[int, float]]
EVERY, LAST = 4, 18


class Options(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("jsonl", c.c_char_p),
        ("tensorboard", c.c_char_p),
        ("progress", c.c_bool),
        ("every", c.c_int64),
        ("steps", c.c_int64),
    )


class Work(c.Structure):
    _fields_ = (("size", c.c_size_t), ("loss", Pointer), ("samples", c.c_int64))


scalar = declare("scalar", Pointer, c.c_double)
telemetry_new = declare("telemetry_new_with", Pointer, Pointer)
telemetry_step = declare("telemetry_step_with", None, Pointer, Pointer)
telemetry_steps = declare("telemetry_steps", c.c_int64, Pointer)
telemetry_scalar = declare("telemetry_scalar", None, Pointer, c.c_char_p, c.c_double)
checkpoint_new = declare("checkpoint_new_with", Pointer, c.c_char_p, Pointer)
checkpoint_add = declare("checkpoint_add_per_rank", None, Pointer, c.c_char_p, Pointer)
checkpoint_save = declare("checkpoint_save", c.c_int, Pointer)
checkpoint_resume = declare("checkpoint_resume", c.c_bool, Pointer)


class Run:
    """Step k has k samples and the loss 1 / k, times a factor that marks steps to be undone."""

    def __init__(self, folder: Path) -> None:
        paths = bytes(folder / "log.jsonl"), bytes(folder / "board")
        self.telemetry = telemetry_new(
            c.byref(Options(c.sizeof(Options), *paths, False, EVERY, LAST))
        )
        self.checkpoint = checkpoint_new(bytes(folder / "run.h5"), None)
        checkpoint_add(self.checkpoint, b"telemetry", self.telemetry)
        checkpoint_resume(self.checkpoint)

    def train_until(self, last: int, factor: float = 1) -> None:
        for step in range(telemetry_steps(self.telemetry) + 1, last + 1):
            work = Work(c.sizeof(Work), scalar(factor / step), step)
            telemetry_step(self.telemetry, c.byref(work))


def expected(last: int = LAST) -> Curve:
    ends = [step for step in range(last + 1) if step % EVERY == 0 or step == LAST]
    return [
        (end, float(np.float32((end - begin) / sum(range(begin + 1, end + 1)))))
        for begin, end in pairwise(ends)
    ]


def save_and_die(folder: Path) -> None:
    run = Run(folder)
    run.train_until(6)
    checkpoint_save(run.checkpoint)
    run.train_until(16, factor=100)
    os.kill(os.getpid(), signal.SIGKILL)


def event_files(folder: Path) -> list[Path]:
    return sorted((folder / "board").glob("*tfevents*"))


def raw_curve(folder: Path, tag: str = "loss") -> Curve:
    """Every event, with nothing purged."""
    return [
        (event.step, value.simple_value)
        for path in event_files(folder)
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
        if value.tag == tag
    ]


def accumulated(folder: Path) -> Callable[[], Curve]:
    events = event_accumulator.EventAccumulator(str(folder / "board"))
    return lambda: [(each.step, each.value) for each in events.Reload().Scalars("loss")]


class TensorBoard(reel.Case):
    def await_curve(self, read: Callable[[], Curve], holds: Callable[[Curve], bool]) -> None:
        deadline = time.monotonic() + 60
        while not holds(curve := read()):
            self.assertLess(time.monotonic(), deadline, curve)
            time.sleep(0.2)

    def expect(self, read: Callable[[], Curve], curve: Curve) -> None:
        """A reader that was running gets there, and those that start now agree."""
        self.await_curve(read, lambda found: found == curve)
        self.assertEqual(raw_curve(self.folder), curve)
        self.assertEqual(accumulated(self.folder)(), curve)
        lines = map(json.loads, (self.folder / "log.jsonl").read_text().splitlines())
        self.assertEqual([(line["step"], float(np.float32(line["loss"]))) for line in lines], curve)

    def follow_a_hard_life(self, start_reader: Callable[[Path], Callable[[], Curve]]) -> None:
        killed = subprocess.run([sys.executable, __file__, self.folder], check=False)
        self.assertEqual(killed.returncode, -signal.SIGKILL)
        for torn in (event_files(self.folder)[-1], self.folder / "log.jsonl"):
            os.truncate(torn, torn.stat().st_size - 7)
        read = start_reader(self.folder)
        self.await_curve(read, lambda found: [step for step, _ in found] == [4, 8, 12])

        run = Run(self.folder)
        run.train_until(9)
        self.expect(read, expected(9))

        checkpoint_save(run.checkpoint)
        run.train_until(17, factor=100)
        self.await_curve(read, lambda found: found[-1][0] == 16)
        checkpoint_resume(run.checkpoint)
        run.train_until(LAST)
        self.expect(read, expected())

        (self.folder / "run.h5").unlink()
        Run(self.folder).train_until(5)
        self.expect(read, expected(5))

    def serve(self, folder: Path, *, fast: str) -> Callable[[], Curve]:
        command = [sys.executable, "-m", "tensorboard.main", "--logdir", str(folder / "board")]
        command += ["--host=127.0.0.1", "--port=0", "--reload_interval=1", f"--load_fast={fast}"]
        server = self.enterContext(
            subprocess.Popen(
                command,
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | {"TMPDIR": str(folder)},
            )
        )
        self.addCleanup(server.terminate)
        assert server.stderr
        found = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stderr)
        url = next(filter(None, found))[0] + "data/plugin/scalars/scalars?run=.&tag=loss"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def read() -> Curve:
            try:
                with direct.open(url) as answer:
                    return [(step, value) for _, step, value in json.load(answer)]
            except urllib.error.HTTPError:  # it has not seen the curve yet
                return []

        return read

    def test_names_and_values(self) -> None:
        values = {"a/b": 0.1, 'größer "1"': -2e30, "x" * 300: math.inf, "none": math.nan}
        run, began = Run(self.folder), time.time()
        run.train_until(300)
        for name, value in values.items():
            telemetry_scalar(run.telemetry, name.encode(), value)
        events = event_accumulator.EventAccumulator(str(self.folder / "board")).Reload()
        self.assertEqual(events.file_version, 2)
        for name, value in values.items():
            (found,) = events.Scalars(name)
            np.testing.assert_equal((found.step, found.value), (300, float(np.float32(value))))
            self.assertTrue(began <= found.wall_time <= time.time())

        text = (self.folder / "log.jsonl").read_text()
        lines = [json.loads(line, parse_constant=self.fail) for line in text.splitlines()]
        names = {name for line in lines for name in line} - {"step", "time"}
        self.assertEqual(set(events.Tags()["scalars"]), names)
        for name in names:
            np.testing.assert_equal(
                [(each.step, each.value) for each in events.Scalars(name)],
                [(line["step"], float(np.float32(line[name]))) for line in lines if name in line],
            )

    def test_the_accumulator(self) -> None:
        self.follow_a_hard_life(accumulated)

    def test_the_server_with_its_python_loader(self) -> None:
        self.follow_a_hard_life(lambda folder: self.serve(folder, fast="false"))

    def test_the_server_with_its_fast_loader(self) -> None:
        self.follow_a_hard_life(lambda folder: self.serve(folder, fast="true"))


if __name__ == "__main__":
    save_and_die(Path(sys.argv[1]))
