#!/usr/bin/env python3
import sys
from pathlib import Path

TEST = """
    def test_hours(self):
        self.assertEqual(seconds("2h"), 7200)
"""

if "--without-a-test" not in sys.argv:
    with open("tests/test_duration.py", "a") as tests:
        tests.write(TEST)
source = Path("duration.py")
source.write_text(source.read_text().replace('"m": 60', '"m": 60, "h": 3600'))
print("seconds() understands hours.")
