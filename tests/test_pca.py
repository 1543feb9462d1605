import doctest
import importlib

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from bgsub import pca

SHAPES = [(30, 20), (20, 30), (5000, 20), (20, 5000)]


def with_spectrum(shape, values):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(size, len(values)))).Q for size in shape)
    return left * values @ right.T


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rank", [1, 5, 15])
def test_eckart_young(shape, rank):
    values = np.geomspace(1, 1e-9, 20)
    M = with_spectrum(shape, values)
    found = pca(M, rank, center=False)
    assert_allclose(found.singular_values, values, rtol=1e-5)
    assert norm(M - found.low_rank) == pytest.approx(norm(values[rank:]), rel=1e-5)
    assert norm(M - found.low_rank, 2) == pytest.approx(values[rank], rel=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "error"), [("d", 1e-9), ("f", 1e-4)])
def test_agrees_with_scikit_learn(shape, dtype, error):
    M = (with_spectrum(shape, np.geomspace(100, 1, 20)) + 5).astype(dtype)
    found, peer = pca(M, 4), PCA(4, svd_solver="full")
    scores = peer.fit_transform(M.T.astype(float))
    assert found.low_rank.dtype == dtype
    assert_allclose(found.directions.T, peer.components_, atol=error)
    assert_allclose(found.coefficients.T, scores, atol=error)
    assert_allclose(found.variance[:4], peer.explained_variance_, rtol=error)
    assert_allclose(found.explained[:4], peer.explained_variance_ratio_, rtol=error)
    assert_allclose(found.low_rank.T, peer.inverse_transform(scores), atol=error)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("values", [[0], [9, 2]])
def test_directions_beyond_the_rank_stay_orthonormal(shape, values):
    M = with_spectrum(shape, values)
    found = pca(M, 20)
    assert_allclose(found.directions.T @ found.directions, np.eye(20), atol=1e-9)
    assert_allclose(found.low_rank, M, atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_standardizing_removes_units(shape):
    rng = np.random.default_rng(1)
    M, units = rng.normal(size=shape), 10 ** rng.uniform(-20, 20, (shape[0], 1))
    M[0] = 0.1
    plain, mixed = pca(M, 3, standardize=True), pca(M * units, 3, standardize=True)
    assert_allclose(mixed.low_rank / units, plain.low_rank, atol=1e-8)
    assert plain.variance.sum() == pytest.approx(shape[0] - 1)


@pytest.mark.parametrize("values", [[50], [50, 40, 30, 20], [1000, 50, 5]])
def test_the_knee_finds_a_planted_rank(values):
    noise = np.random.default_rng(2).normal(0, 0.01, (200, 50))
    assert pca(with_spectrum((200, 50), values) + noise).rank == len(values)


def test_bytes_on_any_number_of_threads(monkeypatch):
    frames = np.random.default_rng(3).integers(0, 256, (30, 9000), np.uint8)
    monkeypatch.setenv("BGSUB_THREADS", "1")
    expected = pca(frames.T, 3).low_rank
    monkeypatch.setenv("BGSUB_THREADS", "3")
    assert_array_equal(pca(frames.T, 3).low_rank, expected)
    assert (expected.dtype, expected.T.flags.c_contiguous) == (np.float32, True)


def test_a_single_sample_is_its_own_mean():
    assert_array_equal(pca(np.arange(5.0)[:, None]).low_rank[:, 0], np.arange(5))


@pytest.mark.parametrize(
    ("M", "rank", "message"),
    [([[1, 2]], 2, "from 1 to 1"), ([[1, 2]], 0.5, "whole"), ([[1], [np.nan]], 1, "row 1")],
)
def test_bad_input(M, rank, message):
    with pytest.raises(ValueError, match=message):
        pca(M, rank)


@pytest.mark.parametrize("name", ["pca", "pcp"])
def test_the_docstring_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"bgsub.lowrank.{name}"))
    assert attempted > failed == 0
