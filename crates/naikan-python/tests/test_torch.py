"""Living beside PyTorch."""

import re
from contextlib import contextmanager

import pytest
import torch
from conftest import ROOT, TINY, assert_close, script

from naikan import _torch

BOTH = """
import sys
{imports}
model = naikan.Model(sys.argv[1])
states = torch.from_numpy(model.capture("Lima", "embed")["embed"]).requires_grad_()
states.sum().backward()
assert states.grad.sum() == 16
if sys.platform == "linux":
    mapped = {{line.split()[-1] for line in open("/proc/self/maps") if "libtorch_cpu" in line}}
    assert mapped == {{torch.__path__[0] + "/lib/libtorch_cpu.so"}}, mapped
"""


@pytest.mark.parametrize("imports", ["import naikan, torch", "import torch, naikan"])
def test_either_order_of_imports_shares_one_libtorch(imports):
    done = script(BOTH.format(imports=imports), TINY)
    assert done.returncode == 0, done.stderr


def test_another_version_of_torch_gets_a_message(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '2.9.1+cpu'")
    last_line = script("import naikan", cwd=tmp_path).stderr.splitlines()[-1]
    assert last_line.startswith(
        "ImportError: naikan needs torch 2.11.0, and 2.9.1+cpu is installed"
    )


def test_a_missing_torch_gets_a_message():
    done = script("import sys; sys.modules['torch'] = None; import naikan")
    assert "none is installed. Run `pip install torch==" in done.stderr


def test_the_package_names_the_torch_that_it_is_built_for():
    installer = (ROOT / "scripts/install_libtorch.py").read_text()
    assert re.search(r'^VERSION = "(.*)"', installer, re.MULTILINE)[1] == _torch.VERSION
    assert (
        f'"torch=={_torch.VERSION}"' in (ROOT / "crates/naikan-python/pyproject.toml").read_text()
    )


@contextmanager
def default_dtype_f64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu"), default_dtype_f64]
)
def test_pytorchs_modes_change_no_result(model, mode):
    def work():
        found = model.jacobians("Osaka", of="logits", by="resid_post.0", autograd=True)
        return found["logits"].weight, model.score("Osaka", " is").totals

    expected = work()
    with mode():
        for found, one in zip(work(), expected, strict=True):
            assert_close(found, one, 0)
