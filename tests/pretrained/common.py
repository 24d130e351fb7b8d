"""What the checks share: the downloaded models, and running the programs that were built."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REEL_BUILD_DIR") or ROOT / "build")
MODELS = Path(os.environ.get("REEL_MODELS") or BUILD / "pretrained" / "models")


def model_folder(name):
    """MODELS/gpt2 for openai-community/gpt2, which is downloaded unless it is there."""
    folder = MODELS / name.split("/")[-1]
    if not (folder / "model.safetensors").exists():
        subprocess.run([ROOT / "scripts" / "download-model", name, folder], check=True)
    return folder


def run_with_log(program: str, *arguments: object) -> tuple[str, str]:
    """The standard output and error of a program under the build folder, such as examples/gpt2."""
    done = subprocess.run([BUILD / program, *map(str, arguments)], capture_output=True)
    output, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    if done.returncode != 0:
        raise AssertionError(f"{program} ended with status {done.returncode}:\n{errors}")
    return output, errors


def run(program: str, *arguments: object) -> str:
    return run_with_log(program, *arguments)[0]
