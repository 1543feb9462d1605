"""What a comparison's figures say, in words and in tables."""

import math
from collections.abc import Mapping
from typing import Any

Facts = Mapping[str, Any]
Table = tuple[list[str], list[list[str]]]

TITLES = {
    "rpca": "RPCA",
    "pcp": "PCP",
    "pca": "PCA",
    "pca_best": "PCA, best rank",
    "median": "Median",
    "mog2": "MOG2",
}
_IN_SENTENCES = TITLES | {"median": "the median", "pca_best": "PCA at its best rank"}
# F-measures closer than this are called level.
TIE = 0.01


def verdict(facts: Facts) -> str:
    """One sentence. It sets the robust method against PCA, and claims accuracy only with truth."""
    methods = facts["methods"]
    names = [name for name in TITLES if name in methods and name != "pca_best"]
    first, *others = names
    second = "pca" if "pca" in others else next(iter(others), None)
    if not facts["truth"]:
        sentence = _without_truth(facts, first, second)
    elif methods[first]["true_positives"] + methods[first]["false_negatives"]:
        sentence = _with_truth(methods, first, second)
    else:
        alarms = ", ".join(f"{_IN_SENTENCES[n]} {methods[n]['false_positives']:,}" for n in names)
        sentence = f"the truth has no foreground here, so only false alarms count: {alarms} pixels"
    return f"{sentence[0].upper()}{sentence[1:]}."


def tuned(facts: Facts) -> str:
    """What is left of the verdict if the truth may set each method's threshold too."""
    peaks = {name: entry.get("peak_f_measure", 0) for name, entry in facts["methods"].items()}
    if not any(peaks.values()):
        return ""
    ranked = sorted(peaks, key=peaks.__getitem__, reverse=True)
    figures = ", ".join(f"{_IN_SENTENCES[name]} {peaks[name]:.2f}" for name in ranked)
    return f"With each threshold tuned against the truth, F peaks at: {figures}."


def reduction(facts: Facts) -> str:
    """How the footage was cut down beyond what the user asked for, if it was."""
    changes = []
    if facts["shortened"]:
        changes.append("only frames {first_frame} to {last_frame}".format_map(facts))
    if facts["shrunk"]:
        size = "{width}×{height} instead of {input_width}×{input_height}".format_map(facts)
        changes.append(size if changes else f"frames of {size}")
    reason = (
        "So that exact PCP finishes within about a minute"
        if "pcp" in facts["methods"]
        else "To limit the memory used"
    )
    return f"{reason}, every method got {', at '.join(changes)}." if changes else ""


def score_table(facts: Facts) -> Table:
    """The names of the columns, and each method's accuracy against the truth."""
    columns = {"Precision": "precision", "Recall": "recall", "F": "f_measure", "IoU": "iou"}
    columns["Peak F"] = "peak_f_measure"
    methods = facts["methods"].items()
    scores = {TITLES[name]: entry for name, entry in methods}
    scores |= {f"{TITLES[n]}, own masks": e["own_masks"] for n, e in methods if "own_masks" in e}
    return ["Method", *columns], [
        [title, *(f"{entry[key]:.3f}" if key in entry else "-" for key in columns.values())]
        for title, entry in scores.items()
    ]


def model_table(facts: Facts) -> Table:
    """The names of the columns, and what is known of each method without any truth."""
    rows = []
    for name, entry in facts["methods"].items():
        mean = "mean + " if name in ("rpca", "pca", "pca_best") else ""
        rank = "-" if entry["rank"] is None else f"{mean}{entry['rank']}"
        shares = percent(entry["sparsity"]), percent(entry["foreground_share"])
        rows.append([TITLES[name], f"{entry['seconds']:.2f} s", rank, *shares])
    return ["Method", "Time", "Rank", "Sparsity", "In mask"], rows


def percent(share: float) -> str:
    """A share with enough digits to tell a small one from none."""
    digits = max(1, -math.floor(math.log10(100 * share))) if share else 1
    return f"{share:.{digits}%}"


def _with_truth(methods: Facts, first: str, second: str | None) -> str:
    f = {name: entry["f_measure"] for name, entry in methods.items()}
    one = _IN_SENTENCES[first]
    if second is None:
        sentence = f"{one} reaches an F-measure of {f[first]:.2f}"
    else:
        other, figures = _IN_SENTENCES[second], f"{f[first]:.2f} against {f[second]:.2f}"
        if abs(f[first] - f[second]) < TIE:
            sentence = f"{one} and {other} are level on this clip, with an F-measure of {figures}"
        else:
            how = "more" if f[first] > f[second] else "less"
            sentence = f"{one} finds what moves {how} accurately than {other} on this clip, "
            sentence += f"with an F-measure of {figures}"
    best = max(f, key=f.__getitem__)
    overtaken = f[best] >= max(f[first], f[second or first]) + TIE
    if "pca_best" in f and not (overtaken and best == "pca_best"):
        rank = methods["pca_best"]["rank"]
        sentence += f" ({f['pca_best']:.2f} for PCA at its best rank, {rank})"
    if overtaken:
        sentence += f", but {_IN_SENTENCES[best]} does best, with {f[best]:.2f}"
    return sentence


def _without_truth(facts: Facts, first: str, second: str | None) -> str:
    ours, theirs = facts["methods"][first], facts["methods"][second or first]
    one = _IN_SENTENCES[first]
    sentence = f"{one} marks {percent(ours['foreground_share'])} of the pixels as foreground"
    if second is None:
        return sentence
    other, overlaps = _IN_SENTENCES[second], facts["overlap"]
    shared = overlaps.get(f"{first}/{second}", overlaps.get(f"{second}/{first}"))
    if shared is None:
        return f"neither {one} nor {other} marks anything as foreground in this clip"
    rank = f" (at rank {theirs['rank']})" if second == "pca" else ""
    return (
        f"{sentence} and {other}{rank} marks {percent(theirs['foreground_share'])}, "
        f"with {shared:.0%} overlap; over time, {one}'s background varies by "
        f"{ours['background_variation']:.1f} gray levels and {other}'s by "
        f"{theirs['background_variation']:.1f}"
    )
