"""The Python interface in a real Jupyter kernel, where rich behaves otherwise than in a terminal."""

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from samples import POOL, ROWS, write_csv


@pytest.mark.slow
def test_a_notebook_shows_each_result_once_and_can_take_it_as_text(tmp_path, brisk_model):
    write_csv(tmp_path / "pool.csv", POOL)
    write_csv(tmp_path / "rows.csv", ROWS)
    cells = [
        "import kshot, pathlib; files = kshot.Files('pool.csv', 'text', 'label', 'rows.csv')",
        f"(report := kshot.evaluate(files, 'bm25', model={str(brisk_model)!r}, k=1, out='run'))",
        "'6 rows' in str(report)",
        "kshot.verify('run')",
        "next(pathlib.Path('run').rglob('samples.*')).unlink(); (verdict := kshot.verify('run'))",
        "bool(verdict)",
    ]
    notebook = new_notebook(cells=[new_code_cell(each) for each in cells])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [[output.data for output in cell.outputs if "data" in output] for cell in notebook.cells[1:]]
    (report,), (as_text,), (passed,), (failed,), (truth,) = shown
    assert "<td>bm25</td>" in report["text/html"] and "bm25" in report["text/plain"]
    assert (as_text["text/plain"], truth["text/plain"]) == ("True", "False")
    assert passed["text/plain"] == "1 record(s): consistent."
    assert failed["text/plain"].endswith("Faults in 1 of 1 records.")
