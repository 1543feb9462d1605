"""Draw the figures of docs/method.md. Needs matplotlib and scikit-learn."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import bgsub

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def centring(axes):
    cloud = [[1.2, 0.2], [-0.8, 0.3]] @ np.random.default_rng(0).normal(size=(2, 200)) + [[4], [4]]
    for ax, center in zip(axes, (False, True), strict=True):
        found = bgsub.pca(cloud, 2, center=center)
        ax.scatter(*cloud, s=6, color="0.6")
        for direction, variance in zip(found.directions.T, found.variance, strict=True):
            reach = direction * np.sqrt(variance) * (2 if center else 1)
            ax.arrow(*found.mean, *reach, width=0.05, color="C3")
        ax.set(title=f"center={center}", aspect="equal", xlim=(-2, 9), ylim=(-2, 8))


def knee(axes):
    found = bgsub.pca(load_digits().data.T)
    numbers = np.arange(1, len(found.singular_values) + 1)
    curves = {"Singular value": found.singular_values, "Share explained": found.explained.cumsum()}
    for ax, (title, curve) in zip(axes, curves.items(), strict=True):
        ax.plot(numbers, curve, ".-")
        ax.axvline(found.rank + 0.5, color="C3", label=f"knee: rank {found.rank}")
        ax.set(title=title, xlabel="component")
    axes[0].plot(numbers[[0, -1]], found.singular_values[[0, -1]], ":", color="0.5")
    axes[0].legend()


def outliers(axes):
    rng = np.random.default_rng(0)
    clean = np.outer(np.r_[1, 0.5, rng.uniform(0.5, 1, 18)], rng.normal(size=200))
    M = clean + rng.normal(0, 0.05, clean.shape)
    wrong = np.flatnonzero(clean[0] > 0.8)[:15]
    M[1, wrong] += rng.uniform(6, 10, len(wrong))
    for ax, (title, matrix) in zip(
        axes, {"PCA": M, "RPCA": bgsub.pcp(M).low_rank}.items(), strict=True
    ):
        x, y = bgsub.pca(matrix, 1, center=False).directions[:2, 0]
        ax.scatter(*M[:2], s=6, color="0.6")
        ax.axline((0, 0), slope=y / x, color="C3", label="first direction")
        ax.axline((0, 0), slope=0.5, color="k", linestyle=":", label="truth")
        ax.set(title=title, xlabel="sensor 1", ylabel="sensor 2")
    axes[0].legend()


if __name__ == "__main__":
    for draw in centring, knee, outliers:
        figure, axes = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
        draw(axes)
        figure.savefig(IMAGES / f"method-{draw.__name__}.png", dpi=90)
