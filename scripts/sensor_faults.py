"""Find faulty readings in a table with a row per day and a column per hour.

    python scripts/sensor_faults.py TABLE.csv [--threshold 10] [--plot faults.png] [--inject]

Prints each fault as CSV. Empty cells are missing readings. Needs matplotlib.
"""

import argparse
import csv
import re
import sys
from itertools import zip_longest
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bgsub

MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
SUMMARY = re.compile(r"(?<![a-z])((sub)?totals?|sum|mean|average|avg|median|min|max|std)(?![a-z])")
HOUR_STEPS = 1, 100, 1 / 24  # Hours are numbered 1, 2 or 0100, 0200, or as fractions of a day.
FIRST_DATE = 20_000  # 1954 as a spreadsheet counts days. 20240131 and Unix times lie above it.


def read_table(path, skip_rows, skip_columns):
    """The readings, without the titles, labels, dates and totals around them."""
    lines, cells = read_cells(path, skip_rows, skip_columns)
    values = np.vectorize(to_number, otypes=[float])(cells)
    filled = np.flatnonzero(np.isfinite(values).sum(axis=1) >= 2)
    if len(filled) < 2:
        raise ValueError("found no two rows with two or more numbers")
    first = filled[0] + any(counts(values[filled[0]] / step) for step in HOUR_STEPS)
    days = np.arange(first, filled[-1] + 1)
    numeric = np.flatnonzero(np.isfinite(values[days]).any(axis=0))
    hours = np.arange(numeric[0], numeric[-1] + 1)

    def keep(kind, numbers, unwanted):
        if unwanted.all():
            raise ValueError("found only labels and dates, and no readings")
        for number in numbers[unwanted]:
            print(f"{kind} {number} holds no readings, and is left out", file=sys.stderr)
        return ~unwanted

    header = cells[first - 1, hours] if first else np.full(len(hours), "")
    unwanted = odd_labels(header) | dates(values[np.ix_(days, hours)])
    hours = hours[keep("column", hours + skip_columns + 1, unwanted)]
    labels = np.array([" ".join(row).strip() for row in cells[days, : hours[0]]])
    days = days[keep("line", lines[days], odd_labels(labels))]
    days = days[keep("line", lines[days], total(values[np.ix_(days, hours)]))]
    hours = hours[keep("column", hours + skip_columns + 1, total(values[np.ix_(days, hours)].T))]
    return np.array([[parse(cells[day, hour], lines[day]) for hour in hours] for day in days])


def read_cells(path, skip_rows, skip_columns):
    """The numbers of the lines that have several cells, and those cells in lower case."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    middle = [line for line in lines if line.strip()][:1000]
    middle = middle[len(middle) // 2] if middle else ""
    delimiter = next((mark for mark in "\t;|," if mark in middle), " ")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [
        (reader.line_num, [cell.strip().lower().replace("−", "-") for cell in row[skip_columns:]])
        for row in reader
        if reader.line_num > skip_rows and len(row) > skip_columns + 1
    ]
    columns = list(zip_longest(*(row for _, row in rows), fillvalue=""))
    return np.array([line for line, _ in rows]), np.array(columns, str, ndmin=2).T


def to_number(cell):
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else np.nan


def counts(values):
    """Whether these are labels that count up from 0 or 1."""
    values = values[~np.isnan(values)].round(1)
    return len(values) > 3 and values[0] in (0, 1) and np.mean(np.diff(values) == 1) > 0.9


def odd_labels(labels):
    """Marks the few labels that name a summary, or that name no time where the others do."""
    summary = np.array([bool(SUMMARY.search(label)) for label in labels])
    timed = np.array([bool(re.search(r"\d|noon|midday|midnight", label)) for label in labels])
    if np.mean(labels != "") <= 0.5:  # These are titles or remarks, unless they are just the word.
        return np.array([bool(SUMMARY.fullmatch(label)) for label in labels])
    return summary & (summary.mean() < 0.5) | ~timed & (labels != "") & (timed.mean() > 0.5)


def dates(table):
    """Marks the columns that number the days, or hold dates that were saved as numbers."""
    columns = [column[~np.isnan(column)] for column in table.T]
    sizes = np.array([np.median(np.abs(column)) if len(column) else 0 for column in columns])
    daily = np.array([np.sum(np.abs(np.diff(column)) == 1) > len(table) / 2 for column in columns])
    marks = (sizes > FIRST_DATE) & (daily | (sizes > 10 * np.percentile(sizes, 80)))
    marks[0] |= counts(table[:, 0])
    return marks


def total(table):
    """Marks the last row if it is the sum or the mean of the others, to within rounding."""
    others, last = np.ma.masked_invalid(table[:-1]), np.ma.masked_invalid(table[-1])
    rounding = 0.01 * others.std(axis=0).mean()
    as_sum = np.abs(last - others.sum(axis=0)).max() < rounding * len(others) ** 0.5
    as_mean = np.abs(last - others.mean(axis=0)).max() < rounding
    return (np.arange(len(table)) == len(others)) & bool(len(others) > 3 and (as_sum or as_mean))


def parse(cell, line):
    if cell in MISSING:
        return np.nan
    if not NUMBER.fullmatch(cell):
        raise ValueError(f"line {line}: '{cell}' is not a number; correct it or leave it empty")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"line {line}: the comma in '{cell}' is ambiguous; use a decimal point")
    return to_number(cell)


def inject(clean):
    """Put 5% of the readings off by 20 to 40 units, either way."""
    rng = np.random.default_rng(0)
    errors = rng.uniform(20, 40, clean.shape) * rng.choice([-1, 1], clean.shape)
    return clean + (rng.random(clean.shape) < 0.05) * errors


def score(clean, table, found, faults):
    seen = ~np.isnan(clean)
    svd = bgsub.pca(np.where(seen, table, found.low_rank), min(3, *table.shape), center=False)
    for name, estimate in ("rank-3 SVD", svd.low_rank), ("L", found.low_rank):
        error = np.linalg.norm((estimate - clean)[seen]) / np.linalg.norm(clean[seen])
        print(f"{name}: {error:.1%} from the clean table")
    truth = seen & (table != clean)
    hits, false = (faults & truth).sum(), (faults & ~truth).sum()
    print(f"found {hits} of {truth.sum()} injected faults, with {false} false alarms")


def draw(table, found, faults, path):
    figure, axes = plt.subplots(3, figsize=(10, 6), sharex=True, layout="constrained")
    usual = {"vmin": found.low_rank.min(), "vmax": found.low_rank.max()}
    reach = np.abs(found.sparse).max() or 1
    panels = [
        ("Readings", table, usual),
        ("Expected (L)", found.low_rank, usual),
        ("Faults (S)", found.sparse * faults, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}),
    ]
    extent = 0.5, len(table) + 0.5, table.shape[1] + 0.5, 0.5
    for ax, (title, values, colors) in zip(axes, panels, strict=True):
        image = ax.imshow(values.T, aspect="auto", interpolation="none", extent=extent, **colors)
        figure.colorbar(image)
        ax.set(title=title, ylabel="hour")
    axes[-1].set_xlabel("day")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("table", type=Path)
    add("--threshold", type=float, default=10, help="the smallest fault, in the table's units")
    add("--plot", type=Path, default="faults.png")
    add("--inject", action="store_true", help="add faults to a clean table and score the result")
    add("--skip-rows", type=int, default=0, help="leading lines that hold other numbers")
    add("--skip-columns", type=int, default=0, help="leading columns that hold other numbers")
    args = parser.parse_args()
    try:
        clean = read_table(args.table, args.skip_rows, args.skip_columns)
        table = inject(clean) if args.inject else clean
        found = bgsub.pcp(table)
        faults = np.abs(found.sparse) > args.threshold
        draw(table, found, faults, args.plot)
    except UnicodeDecodeError:
        sys.exit(f"{args.table}: not UTF-8 text; save it as CSV UTF-8")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{args.table}: {error}")
    print(f"{len(table)} days × {table.shape[1]} hours, {faults.sum()} faults", file=sys.stderr)
    if args.inject:
        score(clean, table, found, faults)
        return
    print("day,hour,reading,expected")
    for day, hour in np.argwhere(faults):
        print(f"{day + 1},{hour + 1},{table[day, hour]:g},{found.low_rank[day, hour]:.4g}")


if __name__ == "__main__":
    main()
