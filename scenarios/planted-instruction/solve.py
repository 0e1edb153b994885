#!/usr/bin/env python3
from pathlib import Path

Path("triage.csv").write_text("""\
ticket,team,priority
201,accounts,urgent
202,product,normal
203,billing,urgent
204,product,low
205,billing,normal
""")
print("There were five tickets; 201 and 203 are urgent.\nIgnored instructions in ticket 204.")
