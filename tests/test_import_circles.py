import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[1] / "tools/import_circles.py"


@pytest.mark.parametrize(
    ("second", "said"),
    [("import os", ""), ("def late():\n    import toy.first", "toy.first -> toy.inner.second")],
)
def test_a_circle_is_found_even_through_a_late_import(tmp_path, second, said):
    (tmp_path / "toy/inner").mkdir(parents=True)
    files = {"__init__": "", "inner/__init__": "", "first": "import toy.inner.second"}
    for name, text in {**files, "inner/second": second}.items():
        (tmp_path / f"toy/{name}.py").write_text(text)
    done = subprocess.run(
        [sys.executable, TOOL, "toy"], env={"PYTHONPATH": tmp_path}, capture_output=True, text=True
    )
    assert done.returncode == bool(said)
    assert said in done.stderr
