"""Measures Reel beside PyTorch and JAX on the CPU, or beside PyTorch on a GPU.

Times drift, so the sides run in turn for several rounds. A speed-up is the median over the rounds
of the peer's time divided by Reel's. Each run's figure goes to standard error as it arrives.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import report
from report import ALONE, REEL, Result, Rounds

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("REEL_BUILD_DIR", ROOT / "build"))
BENCH = BUILD / "bench" / "reel-bench"
PEER_PROGRAMS = ROOT / "bench" / "peers"

RECIPES = {"fashion": "fashion_mnist", "shakespeare": "gpt"}  # and their examples
IN_JAX = ["tiny", "mlp", "resnet", "gpt", "gpt2"]
TRAINING_STEPS = [*IN_JAX, "llama", "lstm", "separable", "mlp-odd", "gpt-odd"]
PASSES = ["chain", "tiny-inference"]  # which train nothing, and are always in fp32
WORKLOADS = [*TRAINING_STEPS, *PASSES, *RECIPES]
PEERS = ["eager", "compile", "jax"]

# Unbound, since Gloo has threads of its own; and on the loopback alone.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]

# So that a peer's step does not fault them in again.
MALLOC_KEEPS_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}

# Both sides get all of these, since Reel calls oneDNN and OpenBLAS too.
ONLY_AVX2 = {
    "REEL_CPU": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",
    "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_max_isa=AVX2".strip(),
}

Command = Sequence[object]


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return positive_number


def list_of(choices: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for word in text.split(","):
            if word not in choices:
                raise argparse.ArgumentTypeError(f'"{word}" is none of {", ".join(choices)}')
        return text.split(",")

    return parse


def device_name(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f'"{text}" is none of cpu, cuda and cuda:N')
    return text


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"{', '.join(WORKLOADS)} (default: all that have data)",
    )
    add("--device", type=device_name, default="cpu", help="cpu (the default), cuda or cuda:N")
    add(
        "--precision",
        type=list_of(["fp32", "bf16", "fp16"]),
        metavar="LIST",
        help="of fp32, bf16 and fp16 (default: fp32,bf16, and fp32 with --avx2); "
        f"{' and '.join(PASSES)} use fp32",
    )
    add(
        "--peers",
        type=list_of(PEERS),
        metavar="LIST",
        help=f"PyTorch eager, torch.compile, and JAX, which has only {', '.join(IN_JAX)} here, "
        "and no fp16 or GPU "
        f"(default: those of {','.join(PEERS)} that apply)",
    )
    add(
        "--ranks",
        type=positive(int),
        metavar="N",
        help="time steps on N processes of one thread, each with the whole batch, beside Reel on "
        "one and PyTorch's DistributedDataParallel over Gloo on N (default peer: eager)",
    )
    add("--avx2", action="store_true", help="keep all sides, and the ceiling, to AVX2")
    add(
        "--plain-malloc",
        action="store_true",
        help="leave the peers' malloc as it is, which costs them time and saves them memory",
    )
    add("--rounds", type=positive(int), metavar="N", help="default: 5, and 3 for a recipe")
    add("--seconds", type=positive(float), default=2, help="of each step benchmark (default: 2)")
    add("--stop-after", type=positive(int), metavar="N", help="end a recipe after N steps")
    add(
        "--data",
        default="/usr/share/datasets/fashion-mnist",
        metavar="FOLDER",
        help="the IDX files for fashion (default: %(default)s)",
    )
    add("--text", metavar="FILE", help="the text for shakespeare")
    add(
        "--python",
        metavar="PATH",
        help="an interpreter that has the peers: nothing is installed (default on a GPU: this one)",
    )
    return parser


def parse_flags() -> argparse.Namespace:
    parser = make_parser()
    flags = parser.parse_args()
    for workload in set(flags.workloads) - set(WORKLOADS):
        parser.error(f'"{workload}" is none of {", ".join(WORKLOADS)}')
    if flags.device != "cpu" and "jax" in (flags.peers or []):
        parser.error("JAX is measured only on the CPU")
    if flags.device != "cpu" and flags.avx2:
        parser.error("--avx2 is for the CPU")
    if "shakespeare" in flags.workloads and not flags.text:
        parser.error("shakespeare needs --text")
    if flags.ranks:
        flags.workloads = flags.workloads or TRAINING_STEPS
        flags.peers = flags.peers or ["eager"]
        others = set(flags.workloads) - set(TRAINING_STEPS)
        if flags.device != "cpu" or "jax" in flags.peers or others:
            parser.error("--ranks takes only training steps, and no GPU or JAX")
    flags.workloads = flags.workloads or [w for w in WORKLOADS if flags.text or w != "shakespeare"]
    flags.peers = flags.peers or PEERS
    flags.precision = flags.precision or (["fp32"] if flags.avx2 else ["fp32", "bf16"])
    return flags


def run(command: Command, environment: dict[str, str] | None = None, quiet: bool = True) -> str:
    """Returns the command's output. A failure ends the comparison: no peer drops out unseen."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            env={**os.environ, **(environment or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if quiet else None,
            text=True,
            errors="replace",  # a sample of bytes need not be UTF-8
            check=False,
        )
    except OSError as error:
        sys.exit(f"compare: cannot run {words[0]}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"{done.stderr or ''}compare: status {done.returncode} from {shlex.join(words)}")
    return done.stdout


def parse_result(output: str) -> Result:
    """The last line: JSON, or the key=value pairs of an example."""
    line = output.splitlines()[-1]
    if line.startswith("{"):
        return dict(json.loads(line))
    return {key: float(value) for key, value in (pair.split("=") for pair in line.split())}


def install_peers() -> Path:
    folder = BUILD / "compare" / "python"
    run([ROOT / "scripts" / "python-env", folder, PEER_PROGRAMS / "requirements.txt"], quiet=False)
    return folder / "bin" / "python"


def find_python(flags: argparse.Namespace) -> object:
    """On a GPU nothing is installed: PyTorch must suit the host's driver, so the host's is used."""
    if flags.device == "cpu":
        return flags.python or install_peers()
    python = flags.python or sys.executable
    probe = "import torch; assert torch.cuda.is_available(), 'no GPU: try another --python'"
    run([python, "-c", probe])
    return python


def peer_environment(flags: argparse.Namespace, threads: int) -> dict[str, str]:
    cache = "inductor-avx2" if flags.avx2 else "inductor"
    return {
        "OMP_NUM_THREADS": str(threads),
        "JAX_PLATFORMS": "cpu",
        "TORCHINDUCTOR_CACHE_DIR": str(BUILD / "compare" / cache),
        **({} if flags.plain_malloc else MALLOC_KEEPS_PAGES),
    }


def step_commands(flags: argparse.Namespace, workload: str, precision: str) -> dict[str, Command]:
    shared = [workload, "--precision", precision, "--seconds", flags.seconds]
    on_cpu, device = flags.device == "cpu", ["--device", flags.device]
    trains = workload in TRAINING_STEPS
    program = "torch_steps.py" if trains else "torch_passes.py"
    torch = [flags.python, PEER_PROGRAMS / program, *shared, *device]
    commands: dict[str, Command] = {
        REEL: [BENCH, *shared, *device, *(["--ceiling"] if on_cpu and trains else [])],
        "eager": torch,
        "compile": [*torch, "--compile"],
    }
    if on_cpu and precision != "fp16" and workload in IN_JAX:
        commands["jax"] = [flags.python, PEER_PROGRAMS / "jax_steps.py", *shared]
    return commands


def rank_commands(
    flags: argparse.Namespace, workload: str, precision: str, folder: Path
) -> dict[str, Command]:
    shared = [workload, "--precision", precision, "--seconds", flags.seconds, "--device", "cpu"]
    one_thread = ["env", "OMP_NUM_THREADS=1"]
    launch = [*one_thread, *MPIRUN, "-n", flags.ranks]
    torch = [*launch, flags.python, PEER_PROGRAMS / "torch_steps.py", *shared]
    return {
        ALONE: [*one_thread, BENCH, *shared],
        REEL: [*launch, BENCH, *shared],
        "eager": [*torch, "--meet", folder / "eager"],
        "compile": [*torch, "--meet", folder / "compile", "--compile"],
    }


def recipe_commands(
    flags: argparse.Namespace, recipe: str, precision: str, seed: int
) -> dict[str, Command]:
    data = flags.data if recipe == "fashion" else flags.text
    shared = ["--precision", precision, "--data", data, "--seed", seed]
    shared += ["--device", flags.device]
    if flags.stop_after:
        shared += ["--stop-after", flags.stop_after]
    torch = [flags.python, PEER_PROGRAMS / f"torch_{recipe}.py", *shared]
    return {
        REEL: [
            sys.executable,
            ROOT / "bench" / "with_resident.py",
            BUILD / "examples" / RECIPES[recipe],
            *shared,
        ],
        "eager": torch,
        "compile": [*torch, "--compile"],
    }


def check_models_match(workload: str, rounds: Rounds) -> None:
    counts = {
        side: runs[0]["parameters"] for side, runs in rounds.items() if "parameters" in runs[0]
    }
    if len(set(counts.values())) > 1:
        sys.exit(f"compare: the sides' models of {workload} differ in parameters: {counts}")


def measure(
    flags: argparse.Namespace, workload: str, precision: str, machine: Result, scratch: str
) -> Rounds:
    rounds: Rounds = {}
    for number in range(flags.rounds or (3 if workload in RECIPES else 5)):
        if workload in RECIPES:
            commands = recipe_commands(flags, workload, precision, seed=number)
        elif flags.ranks:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            commands = rank_commands(flags, workload, precision, folder)
        else:
            commands = step_commands(flags, workload, precision)
        sides = [side for side in commands if side in (ALONE, REEL, *flags.peers)]
        # The order flips, so that a steady drift favours no side.
        for side in reversed(sides) if number % 2 else sides:
            environment = peer_environment(flags, machine["threads"]) if side in PEERS else None
            result = parse_result(run(commands[side], environment))
            # An example does not report its idle process, which is that of reel-bench.
            result.setdefault("idle_resident_bytes", machine["idle_resident_bytes"])
            rounds.setdefault(side, []).append(result)
            place = f"{workload} {precision}, round {number + 1}"
            print(f"{place}: {report.describe_run(side, result)}", file=sys.stderr)
        check_models_match(workload, rounds)
    return rounds


def main() -> None:
    flags = parse_flags()
    run([ROOT / "scripts" / "build", "reel-bench", *RECIPES.values()], quiet=False)
    if flags.avx2:
        os.environ.update(ONLY_AVX2)
    machine = parse_result(run([BENCH, "--device", flags.device, "--describe"]))
    flags.python = find_python(flags)

    threads = f"1 on each of {flags.ranks} rank(s)" if flags.ranks else machine["threads"]
    print(f"{machine['description']}; threads: {threads}", flush=True)
    for workload in flags.workloads:
        for precision in ["fp32"] if workload in PASSES else flags.precision:
            with tempfile.TemporaryDirectory() as scratch:
                rounds = measure(flags, workload, precision, machine, scratch)
            print(f"\n{report.table(f'{workload} {precision}', rounds)}", flush=True)


if __name__ == "__main__":
    main()
