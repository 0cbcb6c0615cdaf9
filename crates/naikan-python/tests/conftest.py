import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import naikan

ROOT = Path(__file__).resolve().parents[3]
INPUTS = ROOT / "tests/fixtures/inputs"
# Three blocks of width 16, with 4 heads and 2 key-value heads. Each byte is a token.
TINY = ROOT / "crates/naikan-model/tests/fixtures/llama"
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def pytest_configure(config):
    # The tiny data earn many cautions. Tests of one ask for it with `pytest.warns`.
    config.addinivalue_line("filterwarnings", "ignore::naikan.Caution")


@pytest.fixture(scope="session")
def model():
    return naikan.Model(TINY, device="cpu")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The working folder, with the inputs of the Rust tests."""
    shutil.copytree(INPUTS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def example(name, *arguments):
    """What a Rust example prints."""
    program = Path(os.environ["NAIKAN_EXAMPLES"], name)
    assert program.exists(), f"{program} is missing; run `cargo test --workspace`"
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def analysis(name, flags, model=TINY):
    """Runs it into the folder `out`, and gives its results."""
    fixed = ["--model", model, "--device", "cpu", "--store", "store", "--out", "out"]
    example(name, *fixed, *flags.split())
    return json.loads(Path("out/results.json").read_text())


def script(code, *arguments, **options):
    """Runs Python code in a process of its own."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def assert_close(found, expected, tolerance=1e-6):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def assert_same(found, expected):
    """Nested dicts and lists, whose numbers agree to 1e-6."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for name in expected:
            assert_same(found[name], expected[name])
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=0, abs=1e-6)
    else:
        assert found == expected


def assert_results(found, saved):
    """An analysis against the `results.json` of its command."""
    fields = found.to_dict()
    assert fields
    assert_same(fields, {name: saved[name] for name in fields})


def assert_table(table, path):
    """A table against a command's CSV file."""
    found = pd.DataFrame(table)
    texts = [name for name in found if any(isinstance(cell, str) for cell in found[name])]
    expected = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert list(found) == list(expected)
    assert len(found) == len(expected) > 0
    for name in found:
        if name in texts:
            # The file guards a text that a spreadsheet would take for a formula.
            unguarded = expected[name].str.replace(r"^'(?=\s*[-=+@\t\r])", "", regex=True)
            assert list(found[name].fillna("")) == list(unguarded)
        else:
            assert_close(found[name].astype(float), expected[name].replace("", "nan").astype(float))
