"""Find faulty readings in a table with a row per day and a column per hour.

    python scripts/sensor_faults.py TABLE.csv [--threshold 10] [--plot faults.png] [--inject]

Prints each fault as CSV. Empty cells are missing readings. Needs matplotlib.
"""

import argparse
import csv
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bgsub

MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")


def read_table(path, skip_rows, skip_columns):
    """The readings, without the titles, header and label columns around them."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    middle = [line for line in lines if line.strip()][:1000]
    middle = middle[len(middle) // 2] if middle else ""
    delimiter = next((mark for mark in "\t;|," if mark in middle), " ")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [
        (reader.line_num, [cell.strip().lower().replace("−", "-") for cell in row[skip_columns:]])
        for row in reader
        if reader.line_num > skip_rows
    ]
    filled = [i for i, (_, row) in enumerate(rows) if sum(map(is_number, row)) >= 2]
    if not filled:
        raise ValueError("found no row with two or more numbers")
    rows = [(line, row) for line, row in rows[filled[0] : filled[-1] + 1] if len(row) > 1]
    width = max(len(row) for _, row in rows)
    cells = np.array([row + [""] * (width - len(row)) for _, row in rows])
    wanted = np.flatnonzero(np.vectorize(is_number)(cells).any(axis=0))
    columns = range(wanted[0], wanted[-1] + 1)
    table = np.array(
        [[parse(cells[i, j], line) for j in columns] for i, (line, _) in enumerate(rows)]
    )
    if counts(table[0]):  # The header names the hours by number.
        table = table[1:]
    return table[:, 1:] if counts(table[:, 0]) else table


def is_number(cell):
    return bool(NUMBER.fullmatch(cell))


def counts(values):
    """Whether these are labels that count up from 0 or 1."""
    values = values[~np.isnan(values)]
    return len(values) > 3 and values[0] in (0, 1) and (np.diff(values) == 1).all()


def parse(cell, line):
    if cell in MISSING:
        return np.nan
    if not is_number(cell):
        raise ValueError(f"line {line}: '{cell}' is not a number; correct it or leave it empty")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"line {line}: the comma in '{cell}' is ambiguous; use a decimal point")
    return float(cell.replace(",", "."))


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
