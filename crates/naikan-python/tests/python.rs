//! Runs the Python tests beside this file on the module that cargo has just built. They compare it
//! with the workspace's examples, so run it through `cargo test --workspace`.
//!
//! `PYTEST_ADDOPTS` passes options on, such as `-k threads`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const REQUIREMENTS: &str = include_str!("requirements.txt");

/// Cargo points the loader at the examples' libtorch, and the module must find Python's by itself.
fn run(command: &mut Command) {
    let status = command.env_remove("LD_LIBRARY_PATH").env_remove("DYLD_FALLBACK_LIBRARY_PATH");
    let status = status.status().unwrap_or_else(|why| panic!("cannot run {command:?}: {why}"));
    assert!(status.success(), "{command:?} failed");
}

/// A Python with the requirements, which are installed once.
fn python() -> PathBuf {
    let folder = Path::new(SCRATCH).join("python-environment");
    let python = folder.join("bin/python");
    let installed = folder.join("requirements.txt");
    if fs::read_to_string(&installed).is_ok_and(|text| text == REQUIREMENTS) && python.exists() {
        return python;
    }
    let check =
        "import sys; sys.exit(sys.version_info < (3, 10) and 'python3 must be 3.10 or later')";
    run(Command::new("python3").args(["-c", check]));
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder));
    let install = ["-m", "pip", "install", "--quiet", "--requirement", "tests/requirements.txt"];
    // pip unpacks into TMPDIR, which is often too small for torch.
    run(Command::new(&python).args(install).current_dir(CRATE).env("TMPDIR", SCRATCH));
    fs::write(installed, REQUIREMENTS).unwrap();
    python
}

/// A folder that holds the package as a wheel would.
fn stage(built: &Path) -> PathBuf {
    let folder = Path::new(SCRATCH).join("python-package");
    let package = folder.join("naikan");
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&package).unwrap();
    for entry in fs::read_dir(Path::new(CRATE).join("python/naikan")).unwrap() {
        let source = entry.unwrap().path();
        if source.is_file() {
            fs::copy(&source, package.join(source.file_name().unwrap())).unwrap();
        }
    }
    let library = built.join(format!("deps/{DLL_PREFIX}naikan_python{DLL_SUFFIX}"));
    fs::copy(library, package.join("_native.abi3.so")).unwrap();
    folder
}

#[test]
fn the_python_tests_pass() {
    let this_test = std::env::current_exe().unwrap();
    let built = this_test.ancestors().nth(2).unwrap();
    run(Command::new(python())
        .args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider", "tests"])
        .current_dir(CRATE)
        .env("PYTHONPATH", stage(built))
        .env("NAIKAN_EXAMPLES", built.join("examples")));
}
