"""The speed benchmarks that need no data: `python -m benchmarks`."""

import subprocess
import sys

for name in ("peers", "warehouse"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
    print()
