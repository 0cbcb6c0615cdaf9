#!/usr/bin/env python3
"""Run a study whole and through study.sbatch, and check that the results are equal.

It is sharded twice: left alone, and with one task killed and another requeued. Run it where
`sbatch` works, in a folder that the nodes see, after `cargo build --examples`.
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FLAGS = "--layers 19:24 --rank 32 --items 40 --validation-items 12 --samples 2 --seeds 2"
STUDY = [str(ROOT / "target/debug/examples/lhc_geo"), *FLAGS.split(), "--threads", "1"]
STUDY += ["--store", "store", "--out", "out"]
PATIENCE = 1800


def output(command: list[str], folder: Path = ROOT) -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


def wait(what: str, done: Callable[[], object]) -> None:
    end = time.monotonic() + PATIENCE
    while not done():
        if time.monotonic() > end:
            raise SystemExit(f"error: waited {PATIENCE} s for {what}")
        time.sleep(0.2)


def state(job: str) -> str:
    """Empty once the job has left the queue."""
    queue = output(["squeue", "--me", "--array", "--noheader", "--format=%i %T"])
    return str(dict(line.split() for line in queue.splitlines()).get(job, ""))


def sharded(folder: Path, disturb: bool) -> bytes:
    folder.mkdir()
    submit = [str(ROOT / "scripts/study.sbatch"), "3", "--cpus-per-task=1", "--mem=3G", "--"]
    array, gather = re.findall(r"job (\d+)", output(submit + STUDY, folder))
    if disturb:
        wait("some work", lambda: any(folder.glob("store/hierarchy-states/*.safetensors")))
        output(["scancel", "--batch", "--signal=KILL", f"{array}_0"])
        wait("the second task", lambda: state(f"{array}_1") == "RUNNING")
        output(["scontrol", "requeue", f"{array}_1"])
        # Slurm would hold it back for two minutes. A start in the same second is refused.
        wait("the requeue", lambda: state(f"{array}_1") == "PENDING")
        output(["scontrol", "update", f"JobId={array}_1", "StartTime=now+10"])
    wait("the last job", lambda: not state(gather))

    logs = [(folder / f"slurm-{array}_{task}.out").read_text() for task in range(3)]
    finished = [f"Shard {task}/3 is in the run store" in log for task, log in enumerate(logs)]
    logs.append((folder / f"slurm-{gather}.out").read_text())
    counts = [re.findall(r"(\d+) computed", log) for log in logs]
    print(f"{folder.name}: batches computed by each shard and by the last job: {counts}")
    if finished != [not disturb, True, True] or ("REQUEUE" in logs[1]) != disturb:
        raise SystemExit("error: the tasks did not end as planned:\n" + "\n".join(logs))
    if (counts[-1] == ["0"]) == disturb:
        raise SystemExit("error: the last job should compute only what a killed task left")
    return (folder / "out/results.json").read_bytes()


def main() -> None:
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as name:
        folder = Path(name)
        output(["srun", "--cpus-per-task=1", "--mem=3G", *STUDY], folder)
        whole = (folder / "out/results.json").read_bytes()
        for case, disturb in [("left alone", False), ("disturbed", True)]:
            if sharded(folder / case, disturb) != whole:
                raise SystemExit(f"error: results.json differs when {case}")
    print("results.json is the same, byte for byte")


if __name__ == "__main__":
    main()
