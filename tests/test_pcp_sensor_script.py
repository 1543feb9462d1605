import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = str(Path(__file__).parent.parent / "scripts" / "sensor_faults.py")


@pytest.mark.parametrize("spreadsheet", [False, True])
def test_lists_the_one_faulty_reading(spreadsheet, tmp_path, monkeypatch, capsys):
    table = np.outer(np.linspace(1, 2, 40), 10 + 3 * np.sin(np.arange(24) / 4))
    table[6, 11], table[20, 3] = 99, np.nan
    lines = [",".join(f"{value:.2f}" for value in row).replace("nan", "") for row in table]
    if spreadsheet:
        rows = (
            f"day {i};" + row.replace(",", ";").replace(".", ",") for i, row in enumerate(lines)
        )
        lines = ["Roof sensor", "", "date;" + ";".join(map(str, range(24))), *rows]
    (tmp_path / "table.csv").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [SCRIPT, "table.csv"])
    runpy.run_path(SCRIPT, run_name="__main__")
    _, fault = capsys.readouterr().out.splitlines()
    assert fault.startswith("7,12,99,")
    assert (tmp_path / "faults.png").exists()


READINGS = np.random.default_rng(0).normal(15, 5, (30, 24)).round(1)
HOURS = [f"{hour}:00" for hour in range(24)]
DAYS = [f"2024-01-{day:02}" for day in range(1, 31)]
SERIALS = np.arange(45292, 45322)  # The same days as a spreadsheet counts them.
SUMS, MEANS = READINGS.sum(axis=0).round(1), READINGS.mean(axis=0).round(2)


def beside(*columns):
    return np.column_stack([np.asarray(column).astype(str) for column in columns]).tolist()


SHEETS = {
    "total row": [*beside(DAYS, READINGS), ["Total", *SUMS]],
    "total row, with the only label": [*beside([""] * 30, READINGS), ["Max", *READINGS.max(0)]],
    "summaries under weekdays": [*beside(["Mon"] * 30, READINGS), ["Sum", *SUMS], ["Avg", *MEANS]],
    "summary in German, on top": [["Mittelwert", *MEANS], *beside(DAYS, READINGS)],
    "subtotal": np.insert(beside(DAYS, READINGS), 7, ["Sum week 1", *SUMS], axis=0),
    "unlabelled sums": [*READINGS, SUMS],
    "unlabelled means": beside(READINGS, READINGS.mean(axis=1).round(2)),
    "summary columns": [
        [*range(24), "24h max", "Moyenne"],
        *beside(READINGS, READINGS.max(axis=1), READINGS.mean(axis=1)),
    ],
    "serial dates": beside(SERIALS, READINGS),
    "serial dates and totals": [
        ["Date", *HOURS, "Total"],
        *beside(SERIALS, READINGS, READINGS.sum(axis=1)),
        ["Total", *SUMS, SUMS.sum()],
    ],
    "weekly dates at noon, last": beside(READINGS, 45292.5 - 7 * np.arange(30)),
    "index and compact dates": beside(range(30), 20240101 + np.arange(30), READINGS),
    "Unix times": beside((SERIALS - 25569) * 86400, READINGS),
    "year, month and day": [
        ["Year", "Month", "Day", *HOURS],
        *beside([2024] * 30, [1] * 30, range(2, 32), READINGS),
    ],
    "hours as fractions of a day": [(np.arange(24) / 24).round(4), *READINGS],
    "hours in words": [["midnight", *HOURS[1:12], "noon", *HOURS[13:]], *READINGS],
    "a title that names a summary": [["Mean temperature", "Roof"], *READINGS],
}


def read(rows, tmp_path):
    (tmp_path / "table.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return runpy.run_path(SCRIPT)["read_table"](tmp_path / "table.csv", 0, 0)


@pytest.mark.parametrize("name", SHEETS)
def test_only_readings_are_read(name, tmp_path):
    np.testing.assert_array_equal(read(SHEETS[name], tmp_path), READINGS)


@pytest.mark.parametrize("table", [READINGS + 45300, np.cumsum(READINGS * 100, 0), READINGS * 0])
def test_readings_are_not_taken_for_dates_or_totals(table, tmp_path):
    np.testing.assert_array_equal(read(beside(SERIALS, table), tmp_path), table)


def test_a_table_of_dates_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no readings"):
        read(beside(SERIALS, SERIALS + 1), tmp_path)
