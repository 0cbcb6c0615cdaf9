"""The best rates that torch and NumPy reach on this machine, which stand for its limits."""

import operator
import timeit
from collections.abc import Callable
from functools import partial

import torch
from threadpoolctl import threadpool_limits


def least_seconds(threads: int, works: list[Callable[[], object]]) -> float:
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        return min(min(timeit.repeat(work, number=1, repeat=10)) for work in works)


def product_rate(threads: int, size: int = 2048) -> float:
    """GFLOP/s of a square f32 product."""
    matrix = torch.randn(size, size)
    works: list[Callable[[], object]] = [
        partial(operator.matmul, x, x) for x in [matrix, matrix.numpy()]
    ]
    return 2e-9 * size**3 / least_seconds(threads, works)


def memory_rate(threads: int, rows: int = 1 << 17, width: int = 2048) -> float:
    """GB/s at which a matrix far larger than any cache is read, to be summed or multiplied."""
    matrix = torch.ones(rows, width)
    vector = torch.ones(width)
    works: list[Callable[[], object]] = [
        matrix.sum,
        partial(operator.matmul, matrix, vector),
        partial(operator.matmul, matrix.numpy(), vector.numpy()),
    ]
    return 4e-9 * rows * width / least_seconds(threads, works)
