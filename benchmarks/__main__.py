"""Every speed benchmark, one after another: `python -m benchmarks [DATA]`. It takes about half an hour."""

import subprocess
import sys

STEPS = [["training"], ["scale"], ["pages"], ["readers"], *([["imports", *sys.argv[1:]]] if sys.argv[1:] else [])]

for name, *arguments in STEPS:
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
