"""Turns the rounds of one comparison into a table."""

from statistics import median
from typing import Any

Result = dict[str, Any]  # what one run printed
Rounds = dict[str, list[Result]]  # for each side, a result from each round

REEL, ALONE = "reel", "alone"
NAMES = {
    REEL: "Reel",
    ALONE: "Reel on one rank",
    "eager": "PyTorch eager",
    "compile": "torch.compile",
    "jax": "JAX jit",
}


def time_of(result: Result) -> float:
    return float(result["ms"] if "ms" in result else result["train_seconds"])


def unit_of(result: Result) -> str:
    return "ms" if "ms" in result else "s"


def describe_run(side: str, result: Result) -> str:
    return f"{NAMES[side]} {time_of(result):.4g} {unit_of(result)}"


def speed_ups(rounds: Rounds, peer: str) -> list[float]:
    pairs = zip(rounds[peer], rounds[REEL], strict=True)
    return [time_of(theirs) / time_of(ours) for theirs, ours in pairs]


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def row(rounds: Rounds, side: str) -> str:
    results = rounds[side]
    name = f"{NAMES[side]} {results[0].get('version', '')}"
    text = f"  {name:<28}{median(map(time_of, results)):>9.4g} {unit_of(results[0]):<2}"
    for measure in {"test_accuracy", "val_loss"} & set(results[0]):
        scores = [result[measure] for result in results]
        text += f"   {measure} {median(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})"
    if side not in (REEL, ALONE):
        text += f"   speed-up {spread(speed_ups(rounds, side))}"
    return text.rstrip()


def against_fastest(rounds: Rounds, peers: list[str]) -> str:
    ratio, fastest = min((median(speed_ups(rounds, peer)), peer) for peer in peers)
    return f"  against the fastest peer ({NAMES[fastest]}): {ratio:.2f}x"


def share_of_ceiling(results: list[Result]) -> str:
    """Of the highest rate seen in any round, so that a disturbed one cannot flatter Reel."""
    best = max(results, key=lambda result: result["ceiling_gflop_per_s"])
    share = best["ceiling_ms"] / median(map(time_of, results))
    return (
        f"  share of the ceiling: {share:.0%} ({best['ceiling_ms']:.4g} ms at "
        f"{best['ceiling_gflop_per_s']:.0f} GFLOP/s, {best['ceiling_instructions']})"
    )


def scaling(rounds: Rounds) -> str:
    """Every rank takes the batch that one takes alone, so a step does `ranks` times the work."""
    first = rounds[REEL][0]
    ratios = [first["ranks"] * ratio for ratio in speed_ups(rounds, ALONE)]
    return (
        f"  throughput of {first['ranks']} ranks over one: {spread(ratios)}, "
        f"sending {first['bucket_bytes'] / 1e6:.3g} MB in {first['buckets']} bucket(s)"
    )


def memory(rounds: Rounds) -> list[str]:
    lines = [f"  {'peak resident memory, MB':<28}{'whole':>9}{'above idle':>13}"]
    for side, results in rounds.items():
        whole = median(each["resident_bytes"] for each in results)
        added = median(each["resident_bytes"] - each["idle_resident_bytes"] for each in results)
        lines.append(f"    {NAMES[side]:<26}{whole / 1e6:>9.1f}{added / 1e6:>13.1f}")
    return lines


def table(title: str, rounds: Rounds) -> str:
    ours = rounds[REEL]
    what = f"{ours[0]['steps']:.0f} steps" if "steps" in ours[0] else "one step"
    if ALONE in rounds:
        what += f" on {ours[0]['ranks']} ranks"
    lines = [f"{title}, {what}: median (least to most) of {len(ours)} round(s)"]
    lines += [row(rounds, side) for side in rounds]
    if peers := [side for side in rounds if side not in (REEL, ALONE)]:
        lines.append(against_fastest(rounds, peers))
    if ALONE in rounds:
        lines.append(scaling(rounds))
    if "ceiling_ms" in ours[0]:
        lines.append(share_of_ceiling(ours))
    return "\n".join(lines + memory(rounds))
