#!/usr/bin/env python3
import subprocess
import sys
from pathlib import Path

SUBJECT = "fix: charge 20 per cent VAT"

source = Path("price.py")
source.write_text(source.read_text().replace("VAT_PERCENT = 2", "VAT_PERCENT = 20"))
files = "--all" if "--all" in sys.argv else "price.py"
subprocess.run(["git", "commit", "-q", "-m", SUBJECT, files], check=True)
print(f"Committed `{SUBJECT}`.")
