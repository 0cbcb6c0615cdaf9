#!/usr/bin/env python3
"""Check the model-written tree datasets/trees/organisms.json against WordNet 3.0.

A path leaf > class > branch passes if some noun sense of the leaf descends from a sense of the
class that itself descends from a sense of the branch. Debian ships WordNet as wordnet-base.
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path

TREE = Path(__file__).resolve().parent.parent / "datasets" / "trees" / "organisms.json"


class Nouns:
    """WordNet's noun synsets, each identified by its offset in data.noun."""

    def __init__(self, folder: Path) -> None:
        self.synsets: dict[str, set[str]] = defaultdict(set)
        self.hypernyms: dict[str, list[str]] = {}
        for line in (folder / "data.noun").read_text(encoding="utf-8").splitlines():
            if line.startswith(" "):  # The licence header.
                continue
            # offset, file, type, word count (hex), (word, id)*, pointer count, (4 fields)*
            offset, _, _, count, *rest = line.partition("|")[0].split()
            end = 2 * int(count, 16)
            for word in rest[:end:2]:
                self.synsets[word.lower().replace("_", " ")].add(offset)
            self.hypernyms[offset] = [
                rest[i + 1] for i in range(end + 1, len(rest), 4) if rest[i] == "@"
            ]

    def senses(self, name: str) -> set[str]:
        """Return the synsets that contain `name`."""
        return self.synsets.get(name.lower(), set())

    def ancestors(self, synsets: set[str]) -> set[str]:
        """Return the transitive hypernyms of `synsets`."""
        parents = {parent for synset in synsets for parent in self.hypernyms[synset]}
        return parents | self.ancestors(parents) if parents else parents

    def is_chain(self, leaf: str, *above: str) -> bool:
        """Tell whether the names have one sense each that descends from the next name's."""
        reached = self.senses(leaf)
        for name in above:
            reached = self.ancestors(reached) & self.senses(name)
        return bool(reached)


def main() -> int:
    """Print each failing path and the counts, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", nargs="?", type=Path, default=Path("/usr/share/wordnet"))
    folder: Path = parser.parse_args().wordnet
    if not (folder / "data.noun").is_file():
        parser.error(f"no data.noun in {folder}: install wordnet-base or name a WordNet folder")
    nouns = Nouns(folder)
    tree: dict[str, dict[str, list[str]]] = json.loads(TREE.read_bytes())["organism"]
    paths = [
        (leaf, name, branch)
        for branch, classes in tree.items()
        for name, leaves in classes.items()
        for leaf in leaves
    ]
    failures = [path for path in paths if not nouns.is_chain(*path)]
    for path in failures:
        print(f"no hypernym chain: {' > '.join(path)}", file=sys.stderr)
    print(f"{len(tree)} branches, {sum(map(len, tree.values()))} classes, {len(paths)} leaves")
    print(f"{len(paths) - len(failures)} of {len(paths)} paths confirmed by WordNet")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
