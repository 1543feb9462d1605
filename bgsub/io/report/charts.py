"""The charts of a comparison, as shapes for its template to draw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from bgsub.io.report.axes import Axis
from bgsub.io.report.verdict import Facts

Point = tuple[float, float]


@dataclass(frozen=True)
class Chart:
    """`lines` and `dots` are by method, which sets their style. `rules` are labelled verticals."""

    x: Axis
    y: Axis
    lines: dict[str, list[Point]]
    dots: dict[str, list[Point]] = field(default_factory=dict)
    rules: dict[str, float] = field(default_factory=dict)

    def at(self, point: Point) -> Point:
        """Per cent from the left and from the top."""
        return round(100 * self.x.share(point[0]), 2), round(100 - 100 * self.y.share(point[1]), 2)


def all_charts(facts: Facts, indices: Sequence[int]) -> dict[str, Chart]:
    """Every chart that these figures allow, by name."""
    methods = facts["methods"]
    found = {"share": _share(methods, indices)}
    if facts["truth"]:
        found |= _curves(methods)
    if "pca" in methods:
        found |= _spectrum(methods["pca"])
    if "pca" in methods and facts["truth"]:
        found["ranks"] = _ranks(methods["pca"])
    if "pcp" in methods:
        found |= _convergence(methods["pcp"])
    return found


def _share(methods: Facts, indices: Sequence[int]) -> Chart:
    shares = {name: entry["foreground_share_by_frame"] for name, entry in methods.items()}
    return Chart(
        Axis.linear("Frame", indices, "{:.0f}".format, tight=True, finest=1),
        Axis.linear("Pixels in the mask", [0, *map(max, shares.values())], _percent),
        {name: list(zip(indices, each, strict=True)) for name, each in shares.items()},
    )


def _curves(methods: Facts) -> dict[str, Chart]:
    def points(x: str, y: str, *, default: bool) -> dict[str, list[Point]]:
        return {
            name: [
                (point[x], point[y])
                for point in entry["curve"]
                if (point["sensitivity"] == 1 or not default)
                and (point["recall"] or y != "precision")  # An empty mask has no precision.
            ]
            for name, entry in methods.items()
        }

    def chart(x: Axis, x_key: str, title: str, y_key: str) -> Chart:
        lines, dots = (points(x_key, y_key, default=default) for default in (False, True))
        return Chart(x, Axis.linear(title, [0, 1]), lines, dots)

    swept = [point["sensitivity"] for point in next(iter(methods.values()))["curve"]]
    ticks = {value: f"{value:g}" for value in (0.25, 0.5, 1, 2, 4, 8, 16)}
    sensitivity = Axis("Sensitivity", swept[0], swept[-1], ticks, log=True)
    return {
        "precision": chart(Axis.linear("Recall", [0, 1]), "recall", "Precision", "precision"),
        "sensitivity": chart(sensitivity, "sensitivity", "F-measure", "f_measure"),
    }


def _spectrum(pca: Facts) -> dict[str, Chart]:
    # Centring makes the last one zero, and those far below the first are rounding.
    values = pca["singular_values"][:-1] or pca["singular_values"]
    shown = [value for value in values if value > 1e-5 * values[0]]
    rules = _rules({pca["knee"]: "knee", pca["rank"]: "chosen"})
    component = Axis.counting("Component", len(values))
    explained = _numbered(accumulate(pca["explained_variance"][: len(values)]))
    spectrum = _numbered(values)
    return {
        "spectrum": Chart(
            component,
            Axis.powers("Singular value", shown),
            {"pca": spectrum},
            {"pca": spectrum[:10]},
            rules,
        ),
        "explained": Chart(
            component,
            Axis.linear("Variance explained so far", [0, 1], _percent),
            {"pca": explained},
            {"pca": explained[:10]},
            rules,
        ),
    }


def _ranks(pca: Facts) -> Chart:
    """The ranks that were tried, evenly spaced."""
    ranks, scores = zip(*pca["f_measure_by_rank"], strict=True)
    marked = {pca["best_rank"]: "best", pca["rank"]: "chosen"}
    line = {"pca": _numbered(scores)}
    return Chart(
        Axis("Rank", 1, len(ranks), dict(enumerate(map(str, ranks), 1))),
        Axis.linear("F-measure", [0, 1]),
        line,
        line,
        {label: 1 + ranks.index(rank) for label, rank in _rules(marked).items()},
    )


def _convergence(pcp: Facts) -> dict[str, Chart]:
    residuals, objectives = pcp["residuals"] or [0], pcp["objectives"] or [0]
    steps = Axis.linear("Iteration", [0, len(residuals)], tight=True, finest=1)
    relative = [value / (objectives[-1] or 1) for value in objectives]
    return {
        "residual": Chart(
            steps, Axis.powers("Relative residual", residuals), {"pcp": _numbered(residuals)}
        ),
        "objective": Chart(
            steps, Axis.linear("Objective ÷ its last value", relative), {"pcp": _numbered(relative)}
        ),
    }


def _rules(words: dict[int, str]) -> dict[str, float]:
    return {f"{word}: {rank}": rank for rank, word in words.items()}


def _numbered(values: Iterable[float]) -> list[Point]:
    return list(enumerate(values, 1))


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
