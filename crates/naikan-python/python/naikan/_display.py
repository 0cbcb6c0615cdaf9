"""Shows the progress, the notes and the warnings of one call."""

import sys
import warnings
from typing import Any

from tqdm import TqdmWarning

with warnings.catch_warnings():
    # In a notebook without widgets, the bars are text.
    warnings.simplefilter("ignore", TqdmWarning)
    from tqdm.auto import tqdm

# A step that is over sooner shows no bar.
QUIET_SECONDS = 1.0


class Display:
    def __init__(self) -> None:
        self.bars: dict[int, Any] = {}

    def note(self, text: str) -> None:
        if any(bar.format_dict["elapsed"] > QUIET_SECONDS for bar in self.bars.values()):
            tqdm.write(text, file=sys.stderr)
        else:
            # tqdm's own way would draw the bars that are still quiet.
            print(text, file=sys.stderr)

    def warn(self, text: str, category: type[Warning]) -> None:
        warnings.warn(text, category, stacklevel=2)

    def start(self, bar: int, label: str, total: int, counts_bytes: bool) -> None:
        self.bars[bar] = tqdm(
            desc=label,
            total=total,
            unit="B" if counts_bytes else "it",
            unit_scale=counts_bytes,
            delay=QUIET_SECONDS,
            leave=False,
            # With these two, `tick` draws a bar that has not moved, and that leaves its rate right.
            miniters=0,
            smoothing=0,
        )

    def rename(self, bar: int, label: str) -> None:
        self.bars[bar].set_description_str(label, refresh=False)

    def advance(self, bar: int, items: int) -> None:
        self.bars[bar].update(items)

    def finish(self, bar: int) -> None:
        self.bars.pop(bar).close()

    def tick(self) -> None:
        for bar in self.bars.values():
            bar.update(0)

    def close(self) -> None:
        for bar in reversed(list(self.bars)):
            self.finish(bar)
