"""naikan's side of the race, built from this checkout or from an earlier commit."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from prompts import ROOT


def environment(target: Path) -> dict[str, str]:
    """Every checkout uses this one's libtorch."""
    libtorch = os.environ.get("LIBTORCH", str(ROOT / ".libtorch"))
    return os.environ | {"LIBTORCH": libtorch, "CARGO_TARGET_DIR": str(target)}


def racer(checkout: Path, program: str = "race") -> str:
    """With the profile that `cargo run` uses."""
    command = f"cargo build --quiet --workspace --bench {program} --message-format json".split()
    variables = None if checkout == ROOT else environment(checkout / "target")
    lines = subprocess.check_output(command, cwd=checkout, env=variables, text=True).splitlines()
    return str(next(filter(None, (json.loads(line).get("executable") for line in lines))))


def install_python_module() -> None:
    """Into the race's own environment, as a user's pip would."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--force-reinstall", "--no-deps"]
    subprocess.run([*pip, ROOT / "crates/naikan-python"], check=True)


def earlier_checkout(revision: str) -> Path:
    """That commit's libraries, under today's side of the race."""
    commit = subprocess.check_output(["git", "rev-parse", revision], cwd=ROOT, text=True).strip()
    checkout = Path(sys.prefix).resolve() / commit
    if not checkout.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        checkout.mkdir()
        subprocess.run(["tar", "-x"], cwd=checkout, input=archive, check=True)
    shutil.copytree(ROOT / "benches/race", checkout / "benches/race", dirs_exist_ok=True)
    return checkout


def first_build_seconds(checkout: Path) -> float:
    """Of the README's first example, in an empty target folder. Downloads are not timed."""
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=checkout, check=True)
    # An earlier checkout keeps the result, from which its side of the race is then built.
    target = ROOT / "target/first-build" if checkout == ROOT else checkout / "target"
    shutil.rmtree(target, ignore_errors=True)
    command = ["cargo", "build", "--quiet", "--timings", "--example", "lhc_geo"]
    start = time.perf_counter()
    subprocess.run(command, cwd=checkout, env=environment(target), check=True)
    return time.perf_counter() - start
