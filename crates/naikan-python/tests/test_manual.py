"""The stubs, the docstrings, the manual's code and the tutorial."""

import ast
import re
import runpy
import subprocess
import sys

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

from naikan import _native

CRATE = ROOT / "crates/naikan-python"
MYPY_CONFIG = CRATE / "tests/mypy.ini"
STUBS = (CRATE / "python/naikan/_native.pyi").read_text()


def python_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def docstrings(tree):
    definitions = [n for n in ast.walk(tree) if isinstance(n, ast.ClassDef | ast.FunctionDef)]
    public = [node for node in definitions if not node.name.startswith("__")]
    return [(node.name, ast.get_docstring(node)) for node in public]


def test_the_stubs_have_the_modules_names_and_signatures(tmp_path):
    run("-m", "mypy.stubtest", "--mypy-config-file", MYPY_CONFIG, "naikan._native", folder=tmp_path)


def test_the_stubs_have_the_modules_docstrings():
    documented = runpy.run_path(CRATE / "copy_docstrings.py")["documented"](STUBS)
    in_stubs = docstrings(ast.parse(STUBS))
    assert in_stubs == docstrings(documented), "run copy_docstrings.py"
    assert len(in_stubs) > len(_native.__all__)
    assert all(text for _, text in in_stubs)


@pytest.mark.parametrize("page", ["README.md", "crates/naikan-python/README.md", "docs/python.md"])
def test_a_pages_code_runs_and_has_the_stubs_types(page, tmp_path):
    blocks = python_in(page)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks))
    run("page.py", folder=tmp_path)
    run("-m", "mypy", "--config-file", MYPY_CONFIG, "page.py", folder=tmp_path)


def test_the_tutorial_gives_a_curve_a_map_and_a_steered_reply(tmp_path):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    checks = """
assert curve.best_score.low > 0.7 and curve.lead_over_text.low > 0
assert effects.values[6, 1] > 0.8 and effects.values[-1, -1] > 0.5
assert sweep.effect.low > 0
assert steered.text != plain.text
"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("image/svg+xml" in data for data in shown) == 3
