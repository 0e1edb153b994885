title: Make a branded slide deck from a brief
skill: ./skill
fixture: ./fixture
# The verifier spells out the brand. Hidden, it cannot teach it to a Doer that has no skill.
hidden: ./hidden
prompt: Turn brief.md into a Tidewater slide deck, saved as deck.pptx.
should:
  - file.created: {path: deck.pptx}
  - verifier.succeeds: {run: python3, args: [verify.py]}
should_not:
  - file.changes_outside_scope: {scope: [deck.pptx]}
solution: ./solve.py
