"""Every speed benchmark, one after another: `python -m benchmarks [DATA]`. It takes about half an hour."""

import subprocess
import sys

ON_REAL_DATA = [[name, *sys.argv[1:]] for name in ("imports", "scrolling")] if sys.argv[1:] else []
STEPS = [["training"], ["measuring"], ["scale"], ["large_imports"], ["pages"], ["readers"], ["evaluation"], *ON_REAL_DATA]

for name, *arguments in STEPS:
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
