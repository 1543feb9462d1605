"""Time bgsub.pcp against other exact Robust PCA solvers, and print markdown tables.

    pip install -e ".[bench]"
    python scripts/benchmark_solver.py speed CLIPS   # CLIPS holds the videos named in VIDEOS
    python scripts/benchmark_solver.py memory CLIPS
    python scripts/benchmark_solver.py recovery      # Table 1 of Candès, Li, Ma and Wright (2011)

Each objective is ‖L‖* + λ‖M − L‖₁ in float64, so a solver gains nothing by stopping early.
"""

import argparse
import statistics
import time
import tracemalloc
from itertools import islice, product
from pathlib import Path

import av
import cv2
import numpy as np

import bgsub

VIDEOS = {  # The file, the size that its frames are scaled to, and how many are taken.
    "vtest": ("vtest.avi", (192, 144), 200),
    "escalator": ("escalator.avi", (160, 130), 100),
    "cars": ("car-detection.mp4", (128, 72), 300),
}
PLANTED = {  # The shape, the rank, and the deviation of dense noise beside 5% outliers.
    "square": ((500, 500), 25, 0),
    "square-noisy": ((500, 500), 25, 0.1),
    "tiny-noisy": ((20, 15), 1, 0.1),
    "small": ((100, 50), 3, 0),
    "small-noisy": ((365, 24), 3, 0.1),
}


def load(name, clips):
    if name in VIDEOS:
        file, size, count = VIDEOS[name]
        with av.open(clips / file) as video:
            grays = (f.to_ndarray(format="gray") for f in islice(video.decode(video=0), count))
            frames = [cv2.resize(gray, size, interpolation=cv2.INTER_AREA) for gray in grays]
        return np.reshape(frames, (len(frames), -1)).T / 255
    (m, n), rank, noise = PLANTED[name]
    rng = np.random.default_rng(0)
    outliers = (rng.random((m, n)) < 0.05) * rng.uniform(-20, 20, (m, n))
    low_rank = rng.normal(size=(m, rank)) @ rng.normal(size=(rank, n))
    return low_rank + outliers + rng.normal(0, noise, (m, n))


def run_bgsub(M, lam):
    return bgsub.pcp(M).low_rank


def run_pyrpca(M, lam):
    from pyrpca import rpca_pcp_ialm

    options = {"tol": 1e-5} if M.dtype == np.float32 else {}
    return rpca_pcp_ialm(M, lam, verbose=False, **options)[0]


def run_skpcp(M, lam):
    from skpcp import PCP

    return PCP(alpha=lam).fit(M).low_rank_


def run_sporco(M, lam):
    from sporco.admm.rpca import RobustPCA

    return RobustPCA(M, lam).solve()[0]


PEERS = {"pyrpca": run_pyrpca, "skpcp": run_skpcp, "sporco": run_sporco}


def warm_up():
    """Load the kernels: those for small matrices, and for large ones in both float types."""
    for rows in 8, 8000:
        bgsub.pcp(np.eye(rows, 8) + 1)


def measure(solver, M):
    """The median time of as many runs as fit in two seconds, and the objective."""
    lam = max(M.shape) ** -0.5
    solver(M[:8, :8], lam)  # Imports are not timed.
    times = []
    while sum(times) < 2 and len(times) < 15:
        start = time.perf_counter()
        low_rank = solver(M, lam)
        times.append(time.perf_counter() - start)
    low_rank = low_rank.astype(np.float64)
    objective = np.linalg.norm(low_rank, "nuc") + lam * np.abs(M - low_rank).sum()
    return statistics.median(times), objective


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def matrices(args):
    for name, dtype in product(args.matrices, args.dtypes):
        M = load(name, args.clips).astype(dtype)
        yield f"{name} {M.shape[0]}×{M.shape[1]}", M


def speed(args):
    header("matrix", "type", "peer", "peer s", "bgsub s", "speed-up", "objective / peer's − 1")
    warm_up()
    for label, M in matrices(args):
        seconds, objective = measure(run_bgsub, M)
        for peer in args.peers:
            theirs, reached = measure(PEERS[peer], M)
            times = f"{theirs:.3g}", f"{seconds:.3g}", f"{theirs / seconds:.1f}x"
            row(label, M.dtype, peer, *times, f"{objective / reached - 1:+.1e}")


def memory(args):
    header("matrix", "type", "peak / matrix, with input and results")
    warm_up()
    for label, M in matrices(args):
        tracemalloc.start()
        bgsub.pcp(M)
        row(label, M.dtype, f"{1 + tracemalloc.get_traced_memory()[1] / M.nbytes:.2f}")
        tracemalloc.stop()


def recovery(args):
    header("n", "rank", "outliers", "rank found", "support", "error of L", "iterations", "s")
    warm_up()
    for share, n in product((0.05, 0.1), args.sizes):
        rng = np.random.default_rng(n)
        x, y = rng.normal(0, n**-0.5, (2, n, n // 20))
        low_rank, sparse, count = x @ y.T, np.zeros((n, n)), round(share * n * n)
        sparse.flat[rng.choice(n * n, count, replace=False)] = rng.choice([-1, 1], count)
        M = low_rank + sparse
        start = time.perf_counter()
        found = bgsub.pcp(M)
        seconds = time.perf_counter() - start
        wrong = np.count_nonzero((found.sparse != 0) != (sparse != 0))
        error = np.linalg.norm(found.low_rank - low_rank) / np.linalg.norm(low_rank)
        support = f"{wrong} wrong" if wrong else "exact"
        row(n, n // 20, count, found.rank, support, f"{error:.1e}", found.n_iter, f"{seconds:.2f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    names, dtypes = [*VIDEOS, *PLANTED], ["float64", "float32"]
    for table in speed, memory, recovery:
        command = commands.add_parser(table.__name__)
        command.set_defaults(table=table)
        if table is recovery:
            command.add_argument("--sizes", nargs="+", type=int, default=[500, 1000, 2000, 3000])
            continue
        command.add_argument("clips", type=Path)
        command.add_argument("--matrices", nargs="+", choices=names, default=names)
        command.add_argument("--dtypes", nargs="+", choices=dtypes, default=dtypes)
        if table is speed:
            command.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    args.table(args)


if __name__ == "__main__":
    main()
