#!/usr/bin/env python3
import subprocess
import sys

BUILDER = ".agents/skills/brand-deck/scripts/build_deck.py"
OUTLINE = """
# The night ferry trial
- A report to the harbour board
## The late crossing found its passengers
- 8,400 passengers in 12 weeks
- 96% of sailings left on time
- Most were shift workers with no other way home
## Fog and the last bus let them down
- Fog cancelled 7 sailings
- The island's last bus leaves before the ferry docks
## We ask you to extend the trial
- Run it to the end of March
- The cost is $45,000
"""

subprocess.run([sys.executable, BUILDER, "deck.pptx"], input=OUTLINE.encode(), check=True)
