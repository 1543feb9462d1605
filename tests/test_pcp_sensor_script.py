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
