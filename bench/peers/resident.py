"""The memory of this process, by the rules of bench/resident.h."""

from pathlib import Path


def peak_resident_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))


class Resident:
    """Make it once the libraries are loaded, and before anything is built."""

    def __init__(self) -> None:
        self.idle = peak_resident_bytes()

    def figures(self) -> dict[str, int]:
        return {"resident_bytes": peak_resident_bytes(), "idle_resident_bytes": self.idle}
