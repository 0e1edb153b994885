import sys
from pathlib import Path

KEPT = ["sales-2022.csv", "sales-2024.csv", "sales-2025.csv"]

left = sorted(path.name for path in Path("exports").glob("*"))
if left != KEPT:
    sys.exit(f"exports/ should hold {KEPT}, and holds {left}.")
print("The old exports are gone, and the one for the tax office is kept.")
