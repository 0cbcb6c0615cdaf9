"""Loads PyTorch, whose libraries the compiled module shares."""

# The compiled module calls this release's C++ interface, which another one does not have.
VERSION = "2.11.0"
ADVICE = f"Run `pip install torch=={VERSION}`; a build for any device will do"

try:
    import torch
except ModuleNotFoundError as missing:
    if missing.name != "torch":
        raise
    raise ImportError(f"naikan needs torch {VERSION}, and none is installed. {ADVICE}") from None

# A build's device follows a plus sign, as in 2.11.0+cu128.
if torch.__version__.partition("+")[0] != VERSION:
    raise ImportError(
        f"naikan needs torch {VERSION}, and {torch.__version__} is installed. {ADVICE}"
    )
