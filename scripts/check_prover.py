"""Checks naikan-logic's verdicts on random problems against E (Debian's eprover).

    cargo build -p naikan-logic --example logic
    python3 scripts/check_prover.py --problems 3000

The tests' fixture eprover.jsonl is what `--problems 150 --save FILE` writes.

Each formula is written in both notations here, so nothing of naikan's stands between it and E.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

# A formula or a term, in FOLIO's notation and in TPTP's.
Both = tuple[str, str]

CONNECTIVES = [("∧", "&"), ("∨", "|"), ("→", "=>"), ("→", "=>"), ("↔", "<=>"), ("⊕", "<~>")]
PREDICATES = [("p", 1), ("q", 1), ("r", 2), ("s", 0)]
VERDICTS = {
    (False, True): "True",
    (True, False): "False",
    (True, True): "Uncertain",
    (False, False): "Contradictory",
}


def applied(name: str, arguments: list[Both]) -> Both:
    if not arguments:
        return name, name
    ours, theirs = zip(*arguments, strict=True)
    return f"{name}({', '.join(ours)})", f"{name}({', '.join(theirs)})"


def term(rng: random.Random, scope: list[str]) -> Both:
    if rng.random() < 0.1:
        return applied("f", [term(rng, scope)])
    if scope and rng.random() < 0.8:
        variable = rng.choice(scope)
        return variable, variable.upper()
    return applied(rng.choice("abc"), [])


def formula(rng: random.Random, scope: list[str], depth: int) -> Both:
    draw = rng.random()
    if depth == 0 or draw < 0.1:
        if rng.random() < 0.12:
            left, right = term(rng, scope), term(rng, scope)
            return f"({left[0]} = {right[0]})", f"({left[1]} = {right[1]})"
        name, arity = rng.choice(PREDICATES)
        return applied(name, [term(rng, scope) for _ in range(arity)])
    if draw < 0.25:
        body = formula(rng, scope, depth - 1)
        return f"¬{body[0]}", f"~{body[1]}"
    if draw < 0.6:
        variable = rng.choice("xyz")
        ours, theirs = rng.choice([("∀", "!"), ("∀", "!"), ("∃", "?")])
        body = formula(rng, [*scope, variable], depth - 1)
        return f"({ours}{variable} {body[0]})", f"({theirs}[{variable.upper()}]: {body[1]})"
    ours, theirs = rng.choice(CONNECTIVES)
    left, right = formula(rng, scope, depth - 1), formula(rng, scope, depth - 1)
    return f"({left[0]} {ours} {right[0]})", f"({left[1]} {theirs} {right[1]})"


def satisfiable(formulas: list[str]) -> bool | None:
    text = "".join(f"fof(f{at}, axiom, {body}).\n" for at, body in enumerate(formulas))
    command = ["eprover", "--auto", "--silent", "--cpu-limit=1"]
    run = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if "SZS status" not in run.stdout:
        sys.exit(f"E could not read:\n{text}{run.stderr}")
    if "status Unsatisfiable" in run.stdout:
        return False
    return True if "status Satisfiable" in run.stdout else None


def verdict_of_e(premises: list[Both], conclusion: Both) -> str:
    assumed = [premise[1] for premise in premises]
    against = satisfiable([*assumed, f"~{conclusion[1]}"])
    along = satisfiable([*assumed, conclusion[1]])
    return "Undecided" if against is None or along is None else VERDICTS[against, along]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logic", default="target/debug/examples/logic")
    parser.add_argument("--save", type=Path, help="write the problems that E decides")
    args = parser.parse_args()

    rng = random.Random(args.seed)
    rows = []
    for _ in range(args.problems):
        premises = [formula(rng, [], rng.randint(2, 4)) for _ in range(rng.randint(2, 5))]
        conclusion = formula(rng, [], rng.randint(1, 3))
        rows.append(
            {
                "premises-FOL": [premise[0] for premise in premises],
                "conclusion-FOL": conclusion[0],
                "e": verdict_of_e(premises, conclusion),
            }
        )
    lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl", encoding="utf-8") as file:
        file.writelines(lines)
        file.flush()
        output = subprocess.check_output([args.logic, "prove", file.name], text=True)
    ours = [json.loads(line)["verdict"] for line in output.splitlines()]
    pairs = [(str(row["e"]), verdict) for row, verdict in zip(rows, ours, strict=True)]
    for (theirs, verdict), count in sorted(Counter(pairs).items()):
        print(f"E {theirs:14} naikan {verdict:14} {count}")
    if args.save:
        decided = (line for line, pair in zip(lines, pairs, strict=True) if pair[0] != "Undecided")
        args.save.write_text("".join(decided), encoding="utf-8")
    if any(pair[0] != pair[1] and "Undecided" not in pair for pair in pairs):
        sys.exit("the provers disagree")


if __name__ == "__main__":
    main()
