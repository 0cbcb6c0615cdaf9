"""Time naikan beside its peers, check that their answers agree, and print ratios and peak memory.

Each side does each piece of work in a fresh process, in turn, with the same threads. Loading is
not timed unless a piece says so. A time is the median of the rounds. Run it through scripts/race.
"""

import argparse
import atexit
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

import analysis_pieces
import builds
import large_pieces
import pieces
import python_pieces
from piece import Cost, Job, Piece
from prompts import ROOT

HERE = Path(__file__).parent
PIECES = pieces.ALL | analysis_pieces.ALL | python_pieces.ALL | large_pieces.ALL
FIRST_BUILD = "first-build"
# The sides that are not peers, by the names of their answers.
OURS = "naikan"
EARLIER = "earlier"
# No further round of a piece is begun after this many seconds of timed work.
PATIENCE = 75
# A first run of these only finds their setting, or converts their weights.
NEED_A_FIRST_RUN = {
    "with_matrices.low_rank",
    "with_matrices.tight_probes",
    "with_llama_cpp.complete",
}


@dataclass
class Race:
    # What every job has.
    settings: Job
    # naikan's programs, by side.
    programs: dict[str, str]
    earlier: Optional[str]
    has_peers: bool
    most_rounds: int

    def measure(self, side: str, folder: Path, is_whole: bool = False) -> Cost:
        variables = {}
        if side in self.programs:
            command = [self.programs[side], str(folder), side]
        else:
            command = [sys.executable, str(HERE / "side.py"), side, str(folder)]
            variables["OMP_NUM_THREADS"] = str(self.settings["threads"])
        if side.startswith("with_linear_relational"):
            variables["PYTHONPATH"] = str(Path(sys.prefix) / "old")

        # A child's peak starts at its parent's, so a small process stands between.
        between = [sys.executable, "-S", str(HERE / "peak.py")]
        done = subprocess.run(
            between + command, env=os.environ | variables, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"error: {' '.join(command)} failed:\n{done.stderr}")
        # The side prints the seconds of its work, and then peak.py those of the process.
        figures = done.stdout.split()
        seconds = figures[-2] if is_whole or len(figures) == 2 else figures[-3]
        return Cost(float(seconds), float(figures[-1]))

    def prepare(self, piece: Piece, folder: Path) -> Job:
        """Leaves the piece's job in the folder."""
        settings: Job = self.settings | {"warm": not piece.is_whole}
        settings["model"] = piece.model or settings["model"]

        def ours(job: Job) -> Cost:
            (folder / "job.json").write_text(json.dumps(settings | job))
            return self.measure(OURS, folder)

        job = settings | piece.prepare(folder, settings["model"], ours)
        (folder / "job.json").write_text(json.dumps(job))
        return job

    def rivals(self, piece: Piece) -> dict[str, str]:
        """Their sides, by label."""
        rivals = dict(piece.peers) if self.has_peers else {}
        if self.earlier and piece.program == "race":
            rivals[f"naikan at {self.earlier}"] = EARLIER
        return rivals

    def run(self, piece: Piece, folder: Path) -> bool:
        """Prints a row for each rival, and says whether all agree with naikan."""
        self.programs[OURS] = builds.racer(ROOT, piece.program)
        job = self.prepare(piece, folder)
        rivals = self.rivals(piece)
        costs: dict[str, list[Cost]] = defaultdict(list)
        limits = []
        for number in range(self.most_rounds):
            if piece.limit:
                limits.append(piece.limit.measure(job["threads"]))
            for side in [OURS, *rivals.values()]:
                if side in NEED_A_FIRST_RUN and number == 0:
                    self.measure(side, folder)
                costs[side].append(self.measure(side, folder, piece.is_whole))
            if sum(cost.seconds for all in costs.values() for cost in all) >= PATIENCE:
                break

        own = typical(costs[OURS])
        rounds = str(len(costs[OURS]))
        all_agree = True
        for label, side in rivals.items():
            agreement, agrees = piece.check(folder, side)
            rival = typical(costs[side])
            peaks = f"{rival.peak_gb:.2f} / {own.peak_gb:.2f}"
            print_row(
                piece.title, label, *times(rival.seconds, own.seconds), peaks, agreement, rounds
            )
            all_agree &= agrees
        if not rivals:
            print_row(
                piece.title, "", "", f"{own.seconds:.2f} s", "", f"{own.peak_gb:.2f}", "", rounds
            )
        if piece.limit:
            limit = statistics.median(limits)
            reached = piece.limit.reached(job, own)
            amounts = [f"{amount:.2f} {piece.limit.unit}" for amount in [limit, reached]]
            print_row(
                piece.title, piece.limit.name, *amounts, f"{reached / limit:.0%}", "", "", rounds
            )
        return all_agree


def time_first_build(earlier: Optional[str]) -> None:
    own = builds.first_build_seconds(ROOT)
    if earlier:
        then = builds.first_build_seconds(builds.earlier_checkout(earlier))
        print_row("First build", f"naikan at {earlier}", *times(then, own), "", "", "1")
    else:
        print_row("First build", "", "", f"{own:.2f} s", "", "", "", "1")


def typical(rounds: list[Cost]) -> Cost:
    seconds = statistics.median(cost.seconds for cost in rounds)
    return Cost(seconds, max(cost.peak_gb for cost in rounds))


def times(rival: float, own: float) -> list[str]:
    return [f"{rival:.2f} s", f"{own:.2f} s", f"{rival / own:.2f}×"]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = f"of {', '.join(PIECES)}, which are the default, and {FIRST_BUILD}"
    parser.add_argument("pieces", nargs="*", help=names)
    parser.add_argument(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="for the pieces that name no size",
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="at most")
    parser.add_argument("--earlier", metavar="COMMIT", help="also race naikan as it was then")
    parser.add_argument("--no-peers", action="store_true", help="race only naikan")
    parser.add_argument("--busy", type=int, default=0, help="processes that spin beside the race")
    parser.add_argument("--iglu", type=Path, help="IGLU's files; by default they are downloaded")
    args = parser.parse_args()
    if unknown := set(args.pieces) - {*PIECES, FIRST_BUILD}:
        parser.error(f"there is no piece {', '.join(unknown)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def main() -> None:
    args = arguments()
    print("| Work | Peer | Peer's time | naikan's | Ratio | Peak GB | Agreement | Rounds |")
    print("|---" * 8 + "|")
    names = args.pieces or list(PIECES)
    if FIRST_BUILD in names:
        names.remove(FIRST_BUILD)
        time_first_build(args.earlier)

    if not args.no_peers and set(names) & set(python_pieces.ALL):
        builds.install_python_module()
    programs = {}
    if args.earlier:
        programs[EARLIER] = builds.racer(builds.earlier_checkout(args.earlier))
    iglu = args.iglu and str(args.iglu)
    settings = {"model": args.model, "threads": args.threads, "iglu": iglu}
    race = Race(settings, programs, args.earlier, not args.no_peers, args.rounds)
    for _ in range(args.busy):
        atexit.register(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)

    differ = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            if not race.run(PIECES[name], Path(folder)):
                differ.append(name)
    if differ:
        raise SystemExit(f"error: the answers differ in {', '.join(differ)}")


if __name__ == "__main__":
    main()
