"""Threads, progress, Ctrl-C, forks and exits."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import SMALL, TINY, assert_close, script

import naikan
from naikan import Edit, _display

SITE = "resid_post.2"


def test_threads_share_a_model(model):
    def work(number):
        edits = [Edit.scale("mlp_out", number), Edit.function("resid_post.0", np.tanh)]
        states = model.capture(f"text {number}", SITE, edits=edits)[SITE]
        jacobian = model.jacobians(f"text {number}", of=SITE, by="resid_post.0")[SITE]
        [reply] = model.generate(f"text {number}", max_tokens=3, edits=edits)
        return np.concatenate([states.ravel(), jacobian.weight.ravel(), reply.ids])

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(work, range(36)))
    for number, found in enumerate(together):
        assert_close(found, work(number), 0)


def test_an_edits_function_may_use_another_model_and_not_its_own(model):
    def using(one):
        return Edit.function(SITE, lambda x: 0 * x + one.capture("Lima", SITE)[SITE])

    found = model.capture("Osaka", SITE, edits=using(naikan.Model(TINY)))[SITE]
    assert_close(found, model.capture("Lima", SITE)[SITE])
    with pytest.raises(naikan.Error, match="a model that is running"):
        model.capture("Osaka", SITE, edits=using(model))


def test_python_runs_on_while_the_model_works():
    model = naikan.Model(SMALL)
    prompts = [model.prompt(f"{n} is a number, and so is") for n in range(16)]
    inside = threading.Event()

    def work():
        inside.set()
        model.generate(prompts, max_tokens=8)
        inside.clear()

    # A thread now keeps the GIL until it gives it up, so this one wakes only if the call does so.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        woke_during_the_call = inside.is_set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert woke_during_the_call


def test_a_long_call_shows_its_progress(model, monkeypatch, capsys):
    model.capture("a", SITE)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_display, "QUIET_SECONDS", 0)
    naikan.patch(model, ["1 + 2", "1 + 3"], ["1 + 4", "1 + 5"], "3", "5")
    model.score(["a", "b", "c"], "7")
    shown = capsys.readouterr().err
    assert "Patching" in shown and "Scoring" in shown and "/3" in shown


# A process that was started in the background would otherwise ignore the signal.
CTRL_C = """
import os, signal, sys, threading, naikan
signal.signal(signal.SIGINT, signal.default_int_handler)
def press_ctrl_c_after(seconds):
    threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGINT]).start()
"""

# Each of these would take hours. The model's next turn comes only once the work has really stopped.
INTERRUPTED = """
model = naikan.Model(sys.argv[1], device="cpu")
texts = [f"{n} is " + 300 * "very " for n in range(10000, 15000)]
prompts = [model.prompt(text) for text in texts]
press_ctrl_c_after(1.5)
try:
    CALL
except KeyboardInterrupt:
    print(model.generate("The capital of France is", max_tokens=1)[0])
"""


@pytest.mark.parametrize(
    "call",
    [
        "model.generate(prompts, max_tokens=5000)",
        "model.jacobians(prompts, of='resid_post.29', by='resid_post.0', by_position=0, mean=True)",
        "naikan.patch(model, prompts[:99], prompts[99:198], ' good', ' bad')",
        "naikan.JacobianLens.fit(model, prompts)",
    ],
)
def test_ctrl_c_stops_the_work_and_the_model_goes_on(call):
    done = script(CTRL_C + INTERRUPTED.replace("CALL", call), SMALL)
    assert (done.returncode, done.stdout) == (0, " Paris\n"), done.stderr


def test_ctrl_c_ends_a_script_in_a_study_and_leaves_no_results(tmp_path):
    code = """
press_ctrl_c_after(3)
naikan.run_study("equivalence", arms="fine-tuned", steps=100000, store="store", out="out")
"""
    done = script(CTRL_C + code, cwd=tmp_path)
    assert done.returncode == -signal.SIGINT, done.stderr
    assert not (tmp_path / "out/results.json").exists()


def test_python_exits_cleanly_while_a_daemon_thread_works():
    code = """
import sys, threading, naikan
model = naikan.Model(sys.argv[1])
began = threading.Event()
def work():
    while True:
        model.generate(50 * ["a"], edits=naikan.Edit.function("embed", lambda x: began.set() or x))
threading.Thread(target=work, daemon=True).start()
began.wait()
"""
    done = script(code, TINY)
    assert done.returncode == 0, done.stderr


def test_a_forked_child_gets_a_message():
    code = """
import os, sys, naikan
model = naikan.Model(sys.argv[1])
if os.fork() == 0:
    model.capture("a", "embed")
os.wait()
"""
    assert "do not survive a fork" in script(code, TINY).stderr
