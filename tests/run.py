"""Install the project into .venv, then lint, type-check and test it. Arguments go to pytest."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
STEPS = (
    ["python", "-m", "pip", "install", "--quiet", "--no-compile", "--editable", ".[dev]"],
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["lint-imports"],
    ["mypy"],
    ["pytest", *sys.argv[1:]],
)

if __name__ == "__main__":
    required_version = (ROOT / ".python-version").read_text().strip()
    if not sys.version.startswith(f"{required_version}."):
        sys.exit(f"SynBA needs Python {required_version}: python{required_version} tests/run.py")
    if not (SCRIPTS / "pip").exists() and not (SCRIPTS / "pip.exe").exists():
        venv.create(ROOT / ".venv", with_pip=True)
    for program, *arguments in STEPS:
        if exit_code := subprocess.run([SCRIPTS / program, *arguments], cwd=ROOT).returncode:
            sys.exit(exit_code)
