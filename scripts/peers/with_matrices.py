"""The SVD with torch, and probes with scikit-learn. Where a peer trades accuracy for time, its
cheapest setting that is accurate enough is found first, in a process that is not measured."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

Work = Callable[[], dict[str, torch.Tensor]]
OVERLAP = 0.999
# Objectives within this share of each other count as equal.
EQUAL = 1e-6


def remembered(path: Path, search: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(search()))
        raise SystemExit
    return json.loads(path.read_text())


def overlap(folder: Path, answer: dict[str, torch.Tensor]) -> float:
    """With the exact subspace, on the worse side."""
    exact = load_file(folder / "exact.safetensors")
    return min(
        float((exact[side].T @ answer[side].float()).square().sum(0).mean()) for side in "uv"
    )


def svd(job: dict[str, Any]) -> Work:
    matrix = torch.from_numpy(np.load(job["folder"] / "input.npy"))

    def work() -> dict[str, torch.Tensor]:
        u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
        return {"u": u[:, : job["rank"]], "v": vh[: job["rank"]].T}

    return work


def low_rank(job: dict[str, Any]) -> Work:
    matrix, rank = torch.from_numpy(np.load(job["folder"] / "input.npy")), job["rank"]

    def work(width: int, steps: int) -> dict[str, torch.Tensor]:
        torch.manual_seed(0)
        u, _, v = torch.svd_lowrank(matrix, q=width, niter=steps)
        return {"u": u[:, :rank], "v": v[:, :rank]}

    def cheapest(width: int) -> tuple[float, int, int]:
        for steps in range(1, 50):
            start, answer = time.perf_counter(), work(width, steps)
            seconds = time.perf_counter() - start
            if overlap(job["folder"], answer) >= OVERLAP:
                break
        return seconds, width, steps

    widths = [rank * 3 // 2, rank * 2, rank * 3]
    _, width, steps = remembered(job["folder"] / "setting.json", lambda: min(map(cheapest, widths)))
    return lambda: work(width, steps)


def problem(job: dict[str, Any]) -> tuple[Any, Any]:
    return np.load(job["folder"] / "input.npy"), np.array(job["labels"]) == "1"


def excess(job: dict[str, Any], coefficients: Any) -> Any:
    """For each C, by what share the objective is above that of naikan's answer."""
    features, positive = problem(job)
    weights = len(positive) / (2 * np.where(positive, positive.sum(), (~positive).sum()))

    def objective(rows: Any) -> Any:
        margins = np.where(positive, 1, -1) * (rows[:, :-1] @ features.T + rows[:, -1:])
        return 0.5 * (rows[:, :-1] ** 2).sum(1) + job["cs"] * (np.logaddexp(0, -margins) @ weights)

    ours = load_file(job["folder"] / "naikan.safetensors")["coefficients"].double().numpy()
    return objective(coefficients) / objective(ours) - 1


def probes(job: dict[str, Any], solver: str = "lbfgs", tolerance: float = 1e-4) -> Work:
    from sklearn.linear_model import LogisticRegression

    features, positive = problem(job)

    def work() -> dict[str, torch.Tensor]:
        model = LogisticRegression(
            class_weight="balanced", solver=solver, tol=tolerance, max_iter=10_000, warm_start=True
        )
        rows = []
        for c in job["cs"]:
            model.set_params(C=c).fit(features, positive)
            rows.append(np.append(model.coef_, model.intercept_))
        return {"coefficients": torch.from_numpy(np.stack(rows))}

    return work


def tight_probes(job: dict[str, Any]) -> Work:
    def cheapest(solver: str) -> tuple[float, str, float]:
        for tolerance in [1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9]:
            work = probes(job, solver, tolerance)
            start, answer = time.perf_counter(), work()
            seconds = time.perf_counter() - start
            if excess(job, answer["coefficients"].numpy()).max() <= EQUAL:
                return seconds, solver, tolerance
        return float("inf"), solver, tolerance

    solvers = ["lbfgs", "newton-cg", "newton-cholesky"]
    seconds, solver, tolerance = remembered(
        job["folder"] / "setting.json", lambda: min(map(cheapest, solvers))
    )
    if seconds == float("inf"):
        raise SystemExit("error: scikit-learn reaches an equal objective at no tolerance")
    return probes(job, solver, tolerance)
