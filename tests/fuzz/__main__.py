"""python -m tests.fuzz [NAME...] [--seconds N]: exits 1 if any input breaks a target."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz import TARGETS


def fuzz(name, seconds, folder):
    """In a process of its own, because libFuzzer never returns."""
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "tests.fuzz.worker", name, str(seconds), str(folder)]
    log = folder / "log"
    with log.open("wb") as file:
        ended = subprocess.run(command, stderr=file, env=os.environ | {"TMPDIR": str(folder)})
    edges = re.findall(rb"(?:INITED|NEW|REDUCE|pulse) +cov: (\d+)", log.read_bytes())
    if edges:
        print(f"{name}: coverage went from {int(edges[0]):,} to {int(edges[-1]):,} edges")
    if ended.returncode or not edges:
        print(f"{name}: FAILED; the inputs and the log are in {folder}")
    return ended.returncode == 0 and bool(edges)


parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TARGETS)}")
parser.add_argument("--seconds", type=int, default=180, help="of processor time, for each")
parser.add_argument("--folder", type=Path, help="keeps the corpora from one run to the next")
options = parser.parse_args()
if unknown := set(options.names) - set(TARGETS):
    parser.error(f"there is no target {min(unknown)}")
root = options.folder or Path(tempfile.mkdtemp(prefix="memory-lab-fuzz-"))
sys.stdout.reconfigure(line_buffering=True)
passed = [fuzz(name, options.seconds, root.resolve() / name) for name in options.names or TARGETS]
sys.exit(not all(passed))
