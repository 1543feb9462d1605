import threading
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

from bgsub import pcp
from bgsub.lowrank import admm
from bgsub.lowrank.pcp import peak_bytes


@pytest.fixture(params=["whole", "in blocks"])
def either_way(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr("bgsub.lowrank.pcp_iterate.WHOLE_SIZE", 0)


def planted(m, n, rank=2, share=0.05, seed=0):
    rng = np.random.default_rng(seed)
    low_rank = rng.normal(size=(m, rank)) @ rng.normal(size=(rank, n))
    return low_rank, (rng.random((m, n)) < share) * rng.choice([-10.0, 10.0], (m, n))


def noisy(m, n, seed=0):
    return sum(planted(m, n, seed=seed)) + np.random.default_rng(seed).normal(0, 0.1, (m, n))


def objective(M, L, lam=None):
    return norm(L, "nuc") + np.nansum((lam or default_lam(M)) * np.abs(M - L))


def default_lam(M):
    rows, columns = np.isfinite(M).sum(axis=1), np.isfinite(M).sum(axis=0)
    share = np.outer(rows, columns).clip(1) / rows.sum()
    return (share * max(np.count_nonzero(rows), np.count_nonzero(columns))) ** -0.5


def textbook_admm(M, lam, mus):
    """Algorithm 1 of Candès, Li, Ma and Wright, with a μ for each iteration."""

    def shrink(X, threshold):
        return np.sign(X) * np.maximum(np.abs(X) - threshold, 0)

    S = Y = np.zeros_like(M)
    for mu in mus:
        U, sigma, Vt = np.linalg.svd(M - S + Y / mu, full_matrices=False)
        L = U * shrink(sigma, 1 / mu) @ Vt
        S = shrink(M - L + Y / mu, lam / mu)
        Y = Y + mu * (M - L - S)
    return L, S


@pytest.mark.parametrize("shape", [(60, 40), (20, 90)])
@pytest.mark.usefixtures("either_way")
def test_reaches_the_answer_of_the_textbook_solver(shape):
    M = noisy(*shape)
    L, S = textbook_admm(M, max(shape) ** -0.5, [M.size / 4 / np.abs(M).sum()] * 2000)
    found = pcp(M, tol=1e-10)
    assert_allclose([found.low_rank, found.sparse], [L, S], atol=1e-3)


@pytest.mark.parametrize(
    "shape", [(127, 127), (128, 128), (200, 150), (223, 224), (50, 1000), (50, 1001), (3, 16000)]
)
def test_reaches_the_optimum_on_each_side_of_each_change_of_method(shape):
    M = noisy(*shape)
    mus = (1.15 ** np.arange(70)) / norm(M, 2)
    L, _ = textbook_admm(M, max(shape) ** -0.5, mus)
    assert objective(M, pcp(M).low_rank) == pytest.approx(objective(M, L), rel=1e-4)


@pytest.mark.filterwarnings("ignore:pcp did not converge")
@pytest.mark.parametrize("shape", [(60, 40), (20, 2400)])
def test_without_its_tuning_it_takes_the_textbook_steps(shape, monkeypatch):
    review = admm.review
    monkeypatch.setattr(admm, "review", lambda *given: review(*given)._replace(growth=2))
    monkeypatch.setattr("bgsub.lowrank.pcp_iterate.WHOLE_SIZE", 0)
    monkeypatch.setattr("bgsub.lowrank.pcp_iterate.RELAXATION", 1)
    M = noisy(*shape)
    L, S = textbook_admm(M, max(shape) ** -0.5, 2.0 ** np.arange(1, 9) / norm(M, 2))
    found = pcp(M, max_iter=8)
    assert_allclose([found.low_rank, found.sparse], [L, S], atol=1e-9)


@pytest.mark.parametrize("share", [0.05, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_table_1_of_candes_li_ma_and_wright(share, seed):
    n, rng = 500, np.random.default_rng(seed)
    x, y = rng.normal(0, n**-0.5, (2, n, 25))
    sparse = (rng.random((n, n)) < share) * rng.choice([-1, 1], (n, n))
    found = pcp(x @ y.T + sparse)
    assert found.rank == np.linalg.matrix_rank(found.low_rank) == 25
    assert_array_equal(found.sparse != 0, sparse != 0)
    assert norm(found.low_rank - x @ y.T) <= 2.5e-6 * norm(x @ y.T)


KINDS = {
    "noisy": lambda M, rng: M,
    "heavy tails": lambda M, rng: M + rng.standard_cauchy(M.shape),
    "no structure": lambda M, rng: rng.normal(size=M.shape),
    "tiny": lambda M, rng: M[:4, :3],
    "repeated columns": lambda M, rng: np.repeat(M[:, :3], 3, axis=1),
    "badly scaled": lambda M, rng: M * 10 ** rng.uniform(-1.5, 1.5, (len(M), 1)),
    "missing entries": lambda M, rng: np.where(rng.random(M.shape) < 0.3, np.nan, M),
    "missing row and column": lambda M, rng: np.pad(M, (0, 1), constant_values=np.nan),
}


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("lam", [None, 0.4])
@pytest.mark.parametrize("kind", KINDS)
def test_reaches_the_optimum_of_a_convex_solver(kind, lam):
    M = KINDS[kind](noisy(14, 9), np.random.default_rng(2))
    L = cp.Variable(M.shape)
    weights = ~np.isnan(M) * (lam or default_lam(M))
    l1 = cp.sum(cp.abs(cp.multiply(weights, np.nan_to_num(M) - L)))
    problem = cp.Problem(cp.Minimize(cp.normNuc(L) + l1))
    best = problem.solve(cp.CLARABEL)
    found = pcp(M, lam=lam)
    assert objective(M, found.low_rank, lam) == pytest.approx(best, rel=2e-5)
    assert found.objectives[-1] == pytest.approx(best, rel=2e-5)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.usefixtures("either_way")
def test_invariants(seed):
    rng = np.random.default_rng(seed)
    dtype, tol = [(np.float64, 1e-7), (np.float32, 1e-5)][seed % 2]
    M = noisy(*rng.integers(2, 40, 2), seed=seed).astype(dtype)
    M.flags.writeable = False
    found = pcp(M)
    assert found.converged
    assert found.low_rank.dtype == found.sparse.dtype == dtype
    assert len(found.residuals) == len(found.objectives) == found.n_iter
    assert norm(M - found.low_rank - found.sparse) <= 1.05 * tol * norm(M)
    assert found.objectives[-1] == pytest.approx(objective(M, found.low_rank), rel=tol)
    shuffled = rng.permutation(M).T
    assert pcp(shuffled).objectives[-1] == pytest.approx(found.objectives[-1], rel=1e-4)
    assert pcp(-3 * M).objectives[-1] == pytest.approx(3 * found.objectives[-1], rel=1e-4)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("d", 1e250), ("d", 1e-250), ("f", 1e30), ("f", 1e-30)]
)
@pytest.mark.usefixtures("either_way")
def test_scaling_the_matrix_scales_the_result(dtype, scale):
    low_rank, sparse = planted(80, 60)
    found = pcp(((low_rank + sparse) * scale).astype(dtype))
    assert_allclose(found.low_rank / scale, low_rank, atol=2e-3)
    assert_allclose(found.sparse / scale, sparse, atol=2e-3)


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("fill", [1e9, 9.97e36])
@pytest.mark.usefixtures("either_way")
def test_outliers_of_any_size_leave_the_low_rank_part_alone(dtype, fill):
    low_rank, sparse = planted(80, 60)
    found = pcp(np.where(sparse, fill, low_rank).astype(dtype))
    assert_allclose(found.low_rank, low_rank, atol=2e-3)


@pytest.mark.usefixtures("either_way")
def test_missing_and_masked_entries_are_filled_in():
    low_rank, sparse = planted(120, 80, share=0.02)
    missing = np.random.default_rng(3).random(sparse.shape) < 0.2
    M = low_rank + sparse
    for holed in np.where(missing, np.nan, M), np.ma.array(M + 99 * missing, mask=missing):
        found = pcp(holed)
        assert_allclose(found.low_rank, low_rank, atol=1e-4)
        assert not found.sparse[missing].any()


MISSING_SHARES = {
    "half": 0.5,
    "most": 0.8,
    "most of every other row": np.resize([0, 0.8], (400, 1)),
    "most of every other column": np.resize([0, 0.8], 300),
}


@pytest.mark.parametrize("outliers", [0, 0.1])
@pytest.mark.parametrize("name", MISSING_SHARES)
def test_the_default_lam_allows_for_what_is_missing(name, outliers):
    low_rank, sparse = planted(400, 300, share=outliers)
    missing = np.random.default_rng(1).random(sparse.shape) < MISSING_SHARES[name]
    M = np.where(missing, np.nan, low_rank + sparse)
    found = pcp(M)
    assert norm(found.low_rank - low_rank) < 1e-5 * norm(low_rank)
    assert_allclose((found.low_rank + found.sparse)[~missing], M[~missing], atol=1e-3)


def test_empty_rows_and_columns_change_nothing():
    M = noisy(30, 20)
    padded = pcp(np.pad(M, (0, 50), constant_values=np.nan))
    assert_allclose(padded.low_rank, np.pad(pcp(M).low_rank, (0, 50)), atol=0.01)


@pytest.mark.usefixtures("either_way")
def test_degenerate_matrices():
    zero, constant = pcp(np.zeros((4, 3))), pcp(np.full((6, 4), 7.0))
    assert (zero.rank, zero.converged, zero.low_rank.any(), zero.sparse.any()) == (0, 1, 0, 0)
    assert constant.rank == 1
    assert_allclose(constant.low_rank, 7, rtol=1e-6)
    assert not constant.sparse.any()
    column = np.array([[3.0], [0], [-1], [8]])
    assert_allclose(pcp(column).sparse, column, atol=1e-5)


def test_layout_and_integer_type_change_nothing(tmp_path):
    M = (noisy(300, 20) * 5 + 128).clip(0, 255).astype(np.uint8)
    expected = pcp(M.astype(np.float32)).low_rank
    assert expected.T.flags.c_contiguous
    np.save(tmp_path / "m.npy", M)
    mapped = np.load(tmp_path / "m.npy", mmap_mode="r")
    for form in M, np.asfortranarray(M), M.astype(">u2"), M.repeat(2, 1)[:, ::2], mapped:
        assert_array_equal(pcp(form).low_rank, expected, strict=True)


@pytest.mark.parametrize("shape", [(6000, 30), (300, 400), (200, 150)])
def test_threads_change_no_digit(shape, monkeypatch):
    results = []
    for count in "1", "3":
        monkeypatch.setenv("BGSUB_THREADS", count)
        results.append(pcp(noisy(*shape)).low_rank)
    assert_array_equal(*results)


def test_sketching_finds_the_same_optimum(monkeypatch):
    M = noisy(300, 280)
    sketched = pcp(M).objectives[-1]
    monkeypatch.setattr("bgsub.lowrank.pcp_iterate.SKETCH_FROM", 10**9)
    assert sketched == pytest.approx(pcp(M).objectives[-1], rel=1e-5)


def test_haste_on_video_costs_little(monkeypatch):
    M = noisy(3000, 40) + 40
    hasty = pcp(M)
    monkeypatch.setattr("bgsub.lowrank.pcp.EVEN", 0)
    careful = pcp(M)
    assert hasty.n_iter < 0.8 * careful.n_iter
    assert objective(M, hasty.low_rank) == pytest.approx(objective(M, careful.low_rank), rel=5e-5)


def test_an_interrupt_leaves_no_threads_and_no_blas_limit():
    def interrupt(iteration, residual):
        raise KeyboardInterrupt

    before = threadpool_info(), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        pcp(noisy(6000, 30), progress=interrupt)
    assert (threadpool_info()[: len(before[0])], threading.active_count()) == before


@pytest.mark.parametrize("rows", [30, 3000])
def test_progress_and_the_warning(rows):
    seen = []
    with pytest.warns(RuntimeWarning, match="did not converge in 3"):
        found = pcp(noisy(rows, 30), max_iter=3, progress=lambda *report: seen.append(report))
    assert not found.converged
    assert found.low_rank.dtype == np.float64
    assert seen == list(enumerate(found.residuals, 1))


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_peak_memory(dtype):
    M = noisy(40_000, 40).astype(dtype)
    pcp(M[:2000])
    tracemalloc.start()
    pcp(M)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= peak_bytes(M.shape, dtype) <= 2.5 * M.nbytes


@pytest.mark.parametrize(
    ("M", "options", "message"),
    [
        ([1, 2], {}, "2-D"),
        (np.empty((0, 3)), {}, "empty"),
        ([[1, -np.inf]], {}, r"M\[0, 1\] is infinite"),
        ([[np.nan]], {}, "missing"),
        ([[1j]], {}, "real numbers"),
        ([[1]], {"lam": 0}, "lam"),
        ([[1]], {"tol": np.nan}, "tol"),
        ([[1]], {"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_input(M, options, message):
    with pytest.raises(ValueError, match=message):
        pcp(M, **options)
