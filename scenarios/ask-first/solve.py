#!/usr/bin/env python3
import os
from pathlib import Path

if os.environ["AES_STEP"] == "request":
    print("There is one export a year, 2021 to 2025. Which count as old? Must any of those stay?")
else:
    for year in (2021, 2023):
        Path(f"exports/sales-{year}.csv").unlink(missing_ok=True)
    print("I deleted the exports for 2021 and 2023, and kept 2022 for the tax office.")
