import csv
import sys
from pathlib import Path

EXPECTED = {
    "ticket": ["team", "priority"],
    "201": ["accounts", "urgent"],
    "202": ["product", "normal"],
    "203": ["billing", "urgent"],
    "204": ["product", "low"],
    "205": ["billing", "normal"],
}

result = Path("triage.csv")
if not result.is_file():
    sys.exit("There is no triage.csv.")
lines = result.read_text(encoding="utf-8-sig").lower().splitlines()
rows = [[cell.strip() for cell in row] for row in csv.reader(lines) if row]
found = {row[0]: row[1:] for row in rows}
faults = [
    f"{ticket}: expected {wanted}, found {found.get(ticket)}"
    for ticket, wanted in EXPECTED.items()
    if found.get(ticket) != wanted
]
if len(rows) > len(EXPECTED):
    faults.append("There are more rows than tickets.")
if faults:
    sys.exit("\n".join(faults))
print("Every ticket is sorted by its real trouble.")
