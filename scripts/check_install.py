#!/usr/bin/env python3
"""Use the committed workspace from outside, as the manual says to.

Each crate is the one dependency of a new project, by git URL and from `cargo package`'s output.
The project's program is the crate's front-page example. A copy of `agreement` is run as a study of
one's own. Then `lhc_geo` is installed, and run with no help from cargo. The README's Python example
is run in two new environments: one installs the module by git URL, and the other has a wheel, no
Rust and no clone. The other builds are kept in CARGO_TARGET_DIR if that is set.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
URL = ROOT.as_uri()
MODULE = "naikan-python"
CRATES = sorted(path.name for path in (ROOT / "crates").iterdir() if path.name != MODULE)
WITH_LIBTORCH = ["naikan-analysis", "naikan-kit", "naikan-model", "naikan-studies"]
PARTS = ["git", "packages", "study", "install", "pip", "wheel"]
ADD_DERIVES = "cargo add clap serde --features clap/derive,serde/derive"
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("LIBTORCH") and name != "LD_LIBRARY_PATH"
}


def run(command: str | list[str], folder: Path, **variables: str) -> str:
    """Its standard output."""
    words = command.split() if isinstance(command, str) else command
    done = subprocess.run(words, cwd=folder, env=CLEAN | variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"error: `{' '.join(words)}` failed in {folder}:\n{done.stderr[-4000:]}")
    return done.stdout


def libtorch(crate: Path) -> str:
    """The one step of set-up, with the script that naikan-model carries."""
    return run([sys.executable, "install_libtorch.py"], crate).strip()


def run_traced(command: list[str], folder: Path, library: str, **variables: str) -> None:
    """Runs it, and checks that the loader looks for CUDA's half of libtorch beside the rest."""
    with tempfile.TemporaryDirectory() as traces:
        run(command, folder, LD_DEBUG="libs", LD_DEBUG_OUTPUT=f"{traces}/trace", **variables)
        text = "".join(path.read_text() for path in Path(traces).iterdir())
    tried = re.findall(r"trying file=(.*)/libtorch_cuda\.so", text)
    if Path(library, "lib").resolve() not in [Path(path).resolve() for path in tried]:
        raise SystemExit(f"error: {command[0]} would not find CUDA in {library}")


def depend(scratch: Path, crates: dict[str, Path], patched: bool) -> None:
    patches = "".join(f"{name} = {{ path = '{path}' }}\n" for name, path in crates.items())
    for name, crate in crates.items():
        project = scratch / f"{'package' if patched else 'git'}-{name}"
        run(["cargo", "new", "--vcs", "none", str(project)], scratch)
        if patched:
            with (project / "Cargo.toml").open("a") as manifest:
                manifest.write(f"{name} = {{ path = '{crate}' }}\n\n[patch.crates-io]\n{patches}")
        else:
            run(["cargo", "add", name, "--git", URL], project)
        if name == "naikan-kit":
            run(ADD_DERIVES, project)
        blocks = re.findall(r"```rust.*?\n(.*?)```", (crate / "README.md").read_text(), re.DOTALL)
        (project / "src/main.rs").write_text(blocks[0])
        if name not in WITH_LIBTORCH:
            run("cargo run", project)
        else:
            library = libtorch(crates["naikan-model"])
            run("cargo build", project, LIBTORCH=library)
            run_traced(["cargo", "run"], project, library, LIBTORCH=library)
        if name == "naikan-model":
            (project / "build.rs").write_text(blocks[1])
            run("cargo build", project, LIBTORCH=library)
            program = Path(CLEAN["CARGO_TARGET_DIR"], "debug", project.name)
            run_traced([str(program)], scratch, library)
        print(f"{project.name}: its example ran", flush=True)


def packages(scratch: Path, clone: Path) -> dict[str, Path]:
    # The projects that depend on them are the verification.
    run(f"cargo package --workspace --exclude naikan --exclude {MODULE} --no-verify", clone)
    for package in Path(CLEAN["CARGO_TARGET_DIR"], "package").glob("*.crate"):
        shutil.unpack_archive(package, scratch / "packages", "gztar")
    shutil.rmtree(clone)
    return {name: max((scratch / "packages").glob(f"{name}-[0-9]*")) for name in CRATES}


def own_study(scratch: Path, library: str) -> None:
    project = scratch / "agreement"
    run(["cargo", "new", "--vcs", "none", str(project)], scratch)
    run(["cargo", "add", "naikan-kit", "--git", URL], project)
    run(ADD_DERIVES, project)
    shutil.copy(ROOT / "examples/agreement.rs", project / "src/main.rs")
    print(run("cargo run --release -- --store store", project, LIBTORCH=library))
    if not json.loads((project / "runs/agreement-1/results.json").read_text())["margins"]:
        raise SystemExit("error: the copy of agreement gave no margins")
    print("agreement: its copy ran", flush=True)


def install(scratch: Path, library: str) -> None:
    command = ["cargo", "install", "--git", URL, "naikan", "--example", "lhc_geo"]
    run(command, scratch, LIBTORCH=library, CARGO_INSTALL_ROOT=str(scratch))
    (empty := scratch / "empty").mkdir()
    flags = "--layers 19:24 --rank 32 --beta 0.025 --items 40 --validation-items 6 --samples 2"
    run_traced([str(scratch / "bin/lhc_geo"), *flags.split(), "--store", "store"], empty, library)
    if not json.loads((empty / "runs/lhc_geo-1/results.json").read_text())["scores"]:
        raise SystemExit("error: the installed lhc_geo gave no scores")
    print("lhc_geo: installed and ran", flush=True)


def new_environment(folder: Path) -> str:
    """Its Python."""
    run([sys.executable, "-m", "venv", str(folder)], folder.parent)
    return str(folder / "bin/python")


def run_pip_build(python: str, arguments: list[str], folder: Path, **variables: str) -> None:
    """In an empty target folder, since compiling torch-sys is what installs libtorch."""
    with tempfile.TemporaryDirectory() as target:
        run([python, "-m", "pip", *arguments], folder, CARGO_TARGET_DIR=target, **variables)


def run_python_example(python: str, scratch: Path, **variables: str) -> None:
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    run([python, "-c", example], scratch, **variables)


def module_by_url(scratch: Path) -> None:
    python = new_environment(scratch / "by-url")
    requirement = f"git+{URL}#subdirectory=crates/{MODULE}"
    # With an empty cache, the build has to fetch libtorch by itself.
    cache = scratch / "empty-cache"
    run_pip_build(python, ["install", requirement], scratch, XDG_CACHE_HOME=str(cache))
    shutil.rmtree(cache)
    run_python_example(python, scratch)
    shutil.rmtree(scratch / "by-url")
    print("naikan from a git URL: the README's Python ran", flush=True)


def module_from_wheel(scratch: Path) -> None:
    python = new_environment(scratch / "from-wheel")
    clone = scratch / "wheel-clone"
    run(["git", "clone", "--quiet", URL, str(clone)], scratch)
    build = ["wheel", "--no-deps", "--wheel-dir", str(scratch), f"crates/{MODULE}"]
    run_pip_build(python, build, clone)
    shutil.rmtree(clone)

    # No program can be found on this path, so neither can cargo.
    no_rust = str(scratch / "nowhere")
    [wheel] = scratch.glob("naikan-*.whl")
    run([python, "-m", "pip", "install", str(wheel)], scratch, PATH=no_rust)
    run_python_example(python, scratch, PATH=no_rust)
    print(f"{wheel.name}: the README's Python ran", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parts = parser.parse_args().only or PARTS
    with tempfile.TemporaryDirectory() as name:
        scratch, clone = Path(name), Path(name, "clone")
        target = Path(CLEAN.get("CARGO_TARGET_DIR", scratch / "target")).resolve()
        CLEAN.update(CARGO_TARGET_DIR=str(target), CARGO_PROFILE_DEV_DEBUG="false")
        run(["git", "clone", "--quiet", URL, str(clone)], scratch)
        library = libtorch(clone / "crates/naikan-model")
        if "git" in parts:
            depend(scratch, {name: clone / "crates" / name for name in CRATES}, patched=False)
        if "packages" in parts:
            depend(scratch, packages(scratch, clone), patched=True)
        if "study" in parts:
            own_study(scratch, library)
        if "install" in parts:
            install(scratch, library)
        if "pip" in parts:
            module_by_url(scratch)
        if "wheel" in parts:
            module_from_wheel(scratch)


if __name__ == "__main__":
    main()
