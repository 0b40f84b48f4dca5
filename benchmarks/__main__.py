"""Runs every benchmark, or those named: python -m benchmarks [NAME...]"""

import subprocess
import sys
from pathlib import Path

modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
known = [module.stem for module in modules if "\ndef main(" in module.read_text(encoding="utf-8")]
names = sys.argv[1:] or known
if not set(names) <= set(known):
    sys.exit(f"{__doc__}\nNames: {', '.join(known)}")

missed = []
for name in names:
    print(f"\n=== {name}", flush=True)
    # Each in its own process, so that none inherits another's memory or thread settings.
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        missed.append(name)
print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target holds.")
sys.exit(bool(missed))
