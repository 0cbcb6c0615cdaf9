"""Find out what a language model represents, and where.

    >>> model = naikan.Model("HuggingFaceTB/SmolLM2-135M-Instruct")
    >>> states = model.capture(["Osaka is in"], sites=["resid_post.3"])["resid_post.3"]

`Model` captures, edits, generates, scores and differentiates. `patch`, `lens`, `attention`,
`probe_layers` and `steer` are whole analyses, and `run_study` runs one of four published studies.
Probes, concepts, subspaces, logic and mixed models need no model.

Arrays are NumPy's, and a table is a dict of columns that `pandas.DataFrame` takes.
"""

# isort: off
from . import _torch  # noqa: F401 (it loads the libtorch that the next line needs)
from ._native import *  # noqa: F403
from ._native import __all__ as __all__
from ._native import __version__ as __version__
