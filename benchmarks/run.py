"""Run every benchmark, each in a process of its own; --write renews the docs."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = """transformers vetting signals scorecard scenes ablation detection measuring
channels peak_features moving speed search_speed exactness scale reading commands"""

if __name__ == "__main__":
    for name in SCRIPTS.split():
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script, *sys.argv[1:]], check=True)
