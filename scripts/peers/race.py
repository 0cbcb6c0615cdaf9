"""Time naikan beside its peers, check that their answers agree, and print ratios and peak memory.

Each side does each piece of work in a fresh process, in turn, with the same threads. Loading is
not timed. A time is the median of the rounds. Run it through scripts/race.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pieces
import with_matrices
from pieces import Piece

HERE = Path(__file__).parent
# No further round of a piece is begun after this many seconds of timed work.
PATIENCE = 75


def build() -> str:
    """With the profile that `cargo run` uses."""
    command = "cargo build --quiet --workspace --bench race --message-format json"
    lines = subprocess.check_output(command.split(), text=True).splitlines()
    return str(next(filter(None, (json.loads(line).get("executable") for line in lines))))


def measure(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """The seconds that the command prints, and its peak memory in GB."""
    # A child's peak starts at its parent's, so a small process stands between.
    between = [sys.executable, "-S", str(HERE / "peak.py")]
    done = subprocess.run(
        between + command, env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"error: {' '.join(command)} failed:\n{done.stderr}")
    seconds, peak = done.stdout.split()[-2:]
    return float(seconds), float(peak)


def race(piece: Piece, binary: str, shared: dict[str, Any], most: int) -> bool:
    """Prints a row for each peer, and says whether all agree with naikan."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def ours(job: dict[str, Any]) -> tuple[float, float]:
            (folder / "job.json").write_text(json.dumps(shared | job))
            return measure([binary, name], {})

        job = piece.prepare(folder, shared["model"], ours)
        threads = {"OMP_NUM_THREADS": str(shared["threads"])}
        rounds: dict[str, list[tuple[float, float]]] = {side: [] for side in ["", *piece.peers]}
        while (
            len(rounds[""]) < most and sum(s for all in rounds.values() for s, _ in all) < PATIENCE
        ):
            rounds[""].append(ours(job))
            for label, side in piece.peers.items():
                command, environment = (
                    [sys.executable, str(HERE / "side.py"), side, name],
                    {**threads},
                )
                if side in pieces.SEARCHING and not rounds[label]:
                    subprocess.run(command, env=os.environ | environment, check=True)
                if side.startswith("with_linear_relational"):
                    environment["PYTHONPATH"] = str(Path(sys.prefix) / "old")
                rounds[label].append(measure(command, environment))
        medians = {
            label: (statistics.median(s for s, _ in all), max(peak for _, peak in all))
            for label, all in rounds.items()
        }
        (own, own_peak), agreed = medians[""], True
        for label, side in piece.peers.items():
            agreement, agrees = piece.check(folder, side)
            seconds, peak = medians[label]
            cells = [
                piece.title,
                label,
                f"{seconds:.2f} s",
                f"{own:.2f} s",
                f"{seconds / own:.1f}×",
            ]
            cells += [f"{peak:.1f} / {own_peak:.1f}", agreement, str(len(rounds[""]))]
            print(f"| {' | '.join(cells)} |", flush=True)
            agreed &= agrees
        return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", nargs="*", help=f"of {', '.join(pieces.ALL)}; by default all")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="at most")
    args = parser.parse_args()
    if unknown := set(args.pieces) - set(pieces.ALL):
        parser.error(f"there is no piece {', '.join(unknown)}")
    binary, shared = build(), {"model": args.model, "threads": args.threads}
    rates = with_matrices.product_rates(args.threads).items()
    print("GFLOP/s in f32 products:", ", ".join(f"{name} {rate:.0f}" for name, rate in rates), "\n")
    print("| Work | Peer | Peer's time | naikan's | Ratio | Peak GB | Agreement | Rounds |")
    print("|---" * 8 + "|")
    names = args.pieces or pieces.ALL
    if differ := [
        name for name in names if not race(pieces.ALL[name], binary, shared, args.rounds)
    ]:
        raise SystemExit(f"error: the answers differ in {', '.join(differ)}")


if __name__ == "__main__":
    main()
