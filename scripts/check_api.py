#!/usr/bin/env python3
"""Check that what was written against the release still compiles.

cargo-semver-checks compares every crate's public API with the released one. That tool does not
follow a re-export into another crate, so an item that has moved, and is re-exported under its old
name, is compared with its new self in the crate that now holds it.

It also misses a changed type. So the release's examples, benchmarks and the programs in its docs
are compiled against today's crates.
"""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

RELEASE = "d16ce9e"
TOOL_VERSION = "0.51.0"
ROOT = Path(__file__).resolve().parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
# rustdoc's JSON is unstable. Setting the variable for cargo as well would rebuild every dependency.
RUSTDOC = """#!/bin/sh
RUSTC_BOOTSTRAP=1 exec rustdoc "$@" -Z unstable-options --output-format json \\
    --document-private-items --document-hidden-items --cap-lints allow
"""

# What the release's programs use besides naikan.
OTHER_CRATES = ["clap", "criterion", "rand", "rand_chacha", "serde", "serde_json", "tempfile"]

Crate = dict[str, Any]


def install_tool() -> Path:
    root = TARGET / f"semver-checks-{TOOL_VERSION}"
    program = root / "bin/cargo-semver-checks"
    if not program.exists():
        # Unoptimised, it builds much sooner and is fast enough.
        command = ["cargo", "install", "cargo-semver-checks", "--debug", "--locked", "--quiet"]
        command += ["--version", TOOL_VERSION, "--root", str(root)]
        for setting in ["profile.dev.debug=false", 'profile.dev.package."*".opt-level=0']:
            command += ["--config", setting]
        subprocess.run(command, check=True)
    return program


def unpack_release() -> Path:
    folder = TARGET / f"release-{RELEASE}"
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"error: this check needs the history back to {RELEASE}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    # With today's version, cargo would take its crates for today's in the shared target folder.
    root_manifest = folder / "Cargo.toml"
    versions = re.compile(r'^(naikan-.*)?version = "[^"]*"', re.MULTILINE)
    root_manifest.write_text(versions.sub(r'\1version = "0.0.0"', root_manifest.read_text()))
    return folder


def document(workspace: Path, scratch: Path) -> dict[str, Crate]:
    """rustdoc's description of each crate, by the crate's name in Rust."""
    # Only Python can call that one.
    crates = [path for path in (workspace / "crates").iterdir() if path.name != "naikan-python"]
    names = sorted(path.name.replace("-", "_") for path in crates)
    outputs = {name: TARGET / f"doc/{name}.json" for name in names}
    # While a crate's HTML pages are there, cargo may take it as documented and write no JSON.
    clean = ["cargo", "clean", "--doc", "--quiet", "--target-dir", str(TARGET)]
    subprocess.run(clean, cwd=ROOT, check=True)
    rustdoc = scratch / "rustdoc"
    rustdoc.write_text(RUSTDOC)
    rustdoc.chmod(0o755)
    command = ["cargo", "doc", "--workspace", "--no-deps", "--all-features", "--quiet"]
    command += ["--manifest-path", str(workspace / "Cargo.toml"), "--target-dir", str(TARGET)]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"RUSTDOC": str(rustdoc)}, check=True)
    return {name: json.loads(path.read_text()) for name, path in outputs.items()}


def root_of(crate: Crate) -> Any:
    return crate["index"][str(crate["root"])]


def exports(crate: Crate) -> dict[int, Any]:
    """The `pub use`s at the crate's root, by their ids."""
    items = [crate["index"][str(number)] for number in root_of(crate)["inner"]["module"]["items"]]
    public = [item for item in items if item["visibility"] == "public"]
    return {item["id"]: item["inner"]["use"] for item in public if "use" in item["inner"]}


def home_of(crate: Crate, use: Any) -> str:
    """The crate that defines what a `pub use` names."""
    return str(crate["paths"][str(use["id"])]["path"][0])


def with_root(crate: Crate, name: str, items: list[int]) -> Crate:
    changed = copy.deepcopy(crate)
    root_of(changed)["name"] = name
    root_of(changed)["inner"]["module"]["items"] = items
    return changed


def divide(name: str, released: Crate, current: Crate) -> dict[str, Crate]:
    """The released crate, divided among the crates that hold its items now."""
    homes = {use["name"]: home_of(current, use) for use in exports(current).values()}
    uses = exports(released)
    items = defaultdict(list)
    for number in root_of(released)["inner"]["module"]["items"]:
        home = name
        if number in uses and home_of(released, uses[number]) == name:
            home = homes.get(uses[number]["name"], name)
        elif number in uses and uses[number]["name"] not in homes:
            raise SystemExit(f"error: {name} no longer re-exports {uses[number]['name']}")
        items[home].append(number)
    return {home: with_root(released, home, numbers) for home, numbers in items.items()}


def is_compatible(tool: Path, released: Crate, current: Crate, scratch: Path) -> bool:
    command = [str(tool), "semver-checks", "--release-type", "minor"]
    for side, crate in [("baseline", released), ("current", current)]:
        path = scratch / f"{side}.json"
        path.write_text(json.dumps(crate))
        command += [f"--{side}-rustdoc", str(path)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        print(done.stdout)
    return done.returncode == 0


def has_released_api(release: Path) -> bool:
    tool = install_tool()
    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        released = document(release, scratch)
        current = document(ROOT, scratch)
        for name, crate in released.items():
            for home, part in divide(name, crate, current[name]).items():
                compatible = is_compatible(tool, part, current[home], scratch)
                moved = f", in what has moved to {home}" if home != name else ""
                verdict = "compatible" if compatible else "NOT compatible"
                print(f"{name}: {verdict} with {RELEASE}{moved}", flush=True)
                verdicts.append(compatible)
    return all(verdicts)


def code_blocks(path: Path) -> list[str]:
    """The Rust blocks of a Markdown page, or of a source file's doc comments."""
    text = path.read_text()
    languages = ["rust", "rust,no_run"]
    if path.suffix == ".rs":
        text = "\n".join(re.findall(r"^ *//[/!] ?(.*)", text, re.MULTILINE))
        languages += ["", "no_run"]
    blocks = re.findall(r"^```(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [code for language, code in blocks if language in languages]


def as_program(block: str) -> str:
    """As rustdoc completes a block: its hidden lines are shown, and it gets a `main`."""
    code = re.sub(r"^ *#( |$)", "", block, flags=re.MULTILINE)
    if "fn main(" in code:
        return code
    returns = "-> Result<(), impl std::fmt::Debug>" if code.rstrip().endswith("(())") else ""
    return f"fn main() {returns} {{\n{code}}}\n"


def gather_programs(release: Path, examples: Path) -> None:
    def name_of(path: Path) -> str:
        """Its whole path, since an example and a benchmark may have one name."""
        return re.sub(r"\W", "_", str(path.relative_to(release).with_suffix("")).lower())

    examples.mkdir(parents=True)
    for pattern in ["examples/*", "benches/*", "crates/*/examples/*"]:
        for program in release.glob(pattern):
            if program.is_dir():
                shutil.copytree(program, examples / name_of(program))
            else:
                shutil.copy(program, examples / f"{name_of(program)}.rs")
    for pattern in ["README.md", "docs/*.md", "crates/*/README.md", "crates/*/src/**/*.rs"]:
        for page in release.glob(pattern):
            for number, block in enumerate(code_blocks(page)):
                (examples / f"{name_of(page)}_{number}.rs").write_text(as_program(block))


def manifest(release: Path) -> str:
    """With the workspace's versions and profile, so that its compiled dependencies are reused."""
    workspace = (ROOT / "Cargo.toml").read_text()
    lines = ["[package]", 'name = "released"', 'edition = "2024"', "[workspace]", "[dependencies]"]
    for crate in (release / "crates").iterdir():
        lines.append(f"{crate.name} = {{ path = '{ROOT / 'crates' / crate.name}' }}")
    lines += [line for line in workspace.splitlines() if line.split(" = ")[0] in OTHER_CRATES]
    lines.append(workspace[workspace.index("[profile.dev]") :])
    return "\n".join(lines)


def released_programs_compile(release: Path) -> bool:
    project = TARGET / f"programs-{RELEASE}"
    shutil.rmtree(project, ignore_errors=True)
    gather_programs(release, project / "examples")
    (project / "Cargo.toml").write_text(manifest(release))
    shutil.copy(ROOT / "Cargo.lock", project)
    command = ["cargo", "check", "--examples", "--keep-going", "--quiet"]
    command += ["--manifest-path", str(project / "Cargo.toml"), "--target-dir", str(TARGET)]
    compiles = subprocess.run(command, cwd=ROOT).returncode == 0
    count = len(list((project / "examples").iterdir()))
    print(f"{RELEASE}'s {count} programs {'compile' if compiles else 'do NOT all compile'}")
    return compiles


def main() -> None:
    release = unpack_release()
    passed = [has_released_api(release), released_programs_compile(release)]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
