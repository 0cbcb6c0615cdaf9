#!/usr/bin/env python3
"""Install libtorch from PyTorch's wheel into the user's cache, and print its folder.

Without an NVIDIA driver only the CPU libraries are kept (0.5 GB instead of 5 GB).
"""

from __future__ import annotations

import argparse
import ctypes
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

VERSION = "2.11.0"
CPU_LIBRARIES = ["libtorch.so", "libtorch_cpu.so", "libc10.so", "libgomp.so.1"]
# The Linux wheel's libtorch_cpu.so names these two even where there is no GPU.
CUDA_STUBS = {
    "nvidia-cuda-runtime==13.0.96": "libcudart.so.13",
    "nvidia-cuda-cupti==13.0.85": "libcupti.so.13",
}


class SetupError(Exception):
    """Something the user can mend."""


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def check_prerequisites() -> None:
    compiler = os.environ.get("CXX", "c++").split()[0]
    if shutil.which(compiler) is None:
        raise SetupError(
            f"no C++ compiler: `{compiler}` was not found. Install g++ or clang, or set CXX"
        )
    pip = subprocess.run([sys.executable, "-m", "pip", "--version"], capture_output=True)
    if pip.returncode != 0:
        raise SetupError(f"{sys.executable} has no pip. Install it (Debian: python3-pip)")


def pip_install(target: Path, arguments: list[str]) -> None:
    # The libraries are the same in every wheel, so any supported Python version will do.
    command = [sys.executable, "-m", "pip", "install", "--target", str(target), "--no-compile"]
    command += ["--python-version", "3.12", "--only-binary", ":all:", *arguments]
    environment = {**os.environ, "PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    # pip unpacks into TMPDIR, which is often too small for this.
    environment["TMPDIR"] = str(target.parent)
    if subprocess.run(command, stdout=sys.stderr, env=environment).returncode != 0:
        raise SetupError(
            f"pip could not fetch torch {VERSION} (its message is above). Check the network, "
            "the proxy and free disk space, or set LIBTORCH to a copy of libtorch 2.11"
        )


def assemble(scratch: Path, cuda: bool) -> Path:
    """Build the folder that LIBTORCH names (include/ and lib/) under `scratch`."""
    wheels, result = scratch / "wheels", scratch / "libtorch"
    (result / "lib").mkdir(parents=True)
    torch = f"torch=={VERSION}"
    if cuda:
        pip_install(wheels, [torch])
        libraries = [*wheels.glob("torch/lib/*.so*"), *wheels.glob("nvidia/*/lib/*.so*")]
    elif sys.platform == "darwin":
        pip_install(wheels, ["--no-deps", torch])
        libraries = list(wheels.glob("torch/lib/*.dylib"))
    else:
        pip_install(wheels, ["--no-deps", torch, *CUDA_STUBS])
        libraries = [wheels / "torch/lib" / name for name in CPU_LIBRARIES]
        for name in CUDA_STUBS.values():
            libraries += wheels.glob(f"nvidia/*/lib/{name}")
    # One folder for all: the libraries look beside themselves for each other.
    for library in libraries:
        library.rename(result / "lib" / library.name)
    (wheels / "torch/include").rename(result / "include")
    return result


def install(cuda: bool) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "naikan"
    folder = cache / f"libtorch-{VERSION}-{'cuda' if cuda else 'cpu'}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "libtorch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(folder.glob("lib/libtorch.*")):
            check_prerequisites()
            print(f"Installing libtorch {VERSION} into {folder}", file=sys.stderr, flush=True)
            scratch = cache / "libtorch.partial"
            shutil.rmtree(scratch, ignore_errors=True)
            try:
                result = assemble(scratch, cuda)
                shutil.rmtree(folder, ignore_errors=True)
                result.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def link(path: Path, folder: Path) -> None:
    temporary = path.with_name(f"{path.name}.{os.getpid()}")
    temporary.symlink_to(folder)
    temporary.replace(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--flavour",
        choices=["cpu", "cuda"],
        help="default: cuda if an NVIDIA driver is present, as it may not be on a login node",
    )
    parser.add_argument("--link", type=Path, help="also make this path a symlink to the folder")
    arguments = parser.parse_args()
    try:
        folder = install(arguments.flavour == "cuda" if arguments.flavour else has_nvidia_driver())
        if arguments.link:
            link(arguments.link, folder)
    except (SetupError, OSError) as error:
        print(f"error: cannot install libtorch: {error}", file=sys.stderr)
        return 1
    print(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
