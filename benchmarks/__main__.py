"""Every speed benchmark, one after another: `python -m benchmarks [DATA]`. It takes about half an hour."""

import subprocess
import sys

ON_REAL_DATA = [[name, *sys.argv[1:]] for name in ("imports", "scrolling")] if sys.argv[1:] else []
ON_PHANTOMS = [[name] for name in ("training", "measuring", "scale", "large_imports", "pages", "readers", "evaluation")]

for name, *arguments in ON_PHANTOMS + ON_REAL_DATA:
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
