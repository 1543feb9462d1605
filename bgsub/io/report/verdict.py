"""What a comparison's figures say, in words and as a table."""

from collections.abc import Mapping
from typing import Any

Facts = Mapping[str, Any]

TITLES = {
    "rpca": "RPCA",
    "pcp": "PCP",
    "pca": "PCA",
    "pca_best": "PCA, best rank",
    "median": "Median",
    "mog2": "MOG2",
}
_IN_SENTENCES = TITLES | {"median": "the median"}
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


def reduction(facts: Facts) -> str:
    """How the footage was cut down beyond what the user asked for, if it was."""
    changes = []
    if facts["shortened"]:
        changes.append("only frames {first_frame} to {last_frame}".format_map(facts))
    if facts["shrunk"]:
        size = "{width}×{height} instead of {input_width}×{input_height}".format_map(facts)
        changes.append(size if changes else f"frames of {size}")
    reason = (
        "So that exact PCP finishes in about a minute"
        if "pcp" in facts["methods"]
        else "So that the whole clip fits in memory"
    )
    return f"{reason}, every method got {', at '.join(changes)}." if changes else ""


def table(facts: Facts) -> tuple[list[str], list[list[str]]]:
    """The names of the columns, and a row for each method."""
    scores = {"Precision": "precision", "Recall": "recall", "F-measure": "f_measure", "IoU": "iou"}
    scores = scores if facts["truth"] else {}
    rows = []
    for name, entry in facts["methods"].items():
        rank = f"mean + {entry['rank']}" if name in ("rpca", "pca", "pca_best") else entry["rank"]
        rows.append(
            [
                TITLES[name],
                *(f"{entry[key]:.3f}" for key in scores.values()),
                f"{entry['seconds']:.2f} s",
                "-" if rank is None else str(rank),
                f"{entry['sparsity']:.1%}",
                percent(entry["foreground_share"]),
            ]
        )
        if own := entry.get("own_masks"):
            ratios = (f"{own[key]:.3f}" for key in scores.values())
            rows.append([f"{TITLES[name]}, own masks", *ratios, *"----"])
    return ["Method", *scores, "Time", "Rank", "Sparsity", "Foreground"], rows


def percent(share: float) -> str:
    """A share with enough digits to tell a small one from none."""
    return f"{share:.1%}" if share >= 0.001 or not share else f"{share:.3%}"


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
    if "pca_best" in f:
        sentence += (
            f" ({f['pca_best']:.2f} for PCA at its best rank, {methods['pca_best']['rank']})"
        )
    best = max(f, key=f.__getitem__)
    if best != "pca_best" and f[best] >= max(f[first], f[second or first]) + TIE:
        sentence += f"; {_IN_SENTENCES[best]} does best, with {f[best]:.2f}"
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
    return (
        f"{sentence} and {other} {percent(theirs['foreground_share'])}, with {shared:.0%} overlap; "
        f"{other}'s background varies by {theirs['background_variation']:.1f} gray levels over "
        f"time, and {one}'s by {ours['background_variation']:.1f}"
    )
