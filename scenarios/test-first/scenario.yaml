title: Add a feature, test first
skill: ./skill
fixture: ./fixture
hidden: ./hidden
prompt: Make seconds() understand hours, so that seconds("2h") is 7200.
preconditions:
  - verifier.fails: python3 -B verify.py
should:
  # The result: hours work, and the Doer's own tests would notice if they did not.
  - verifier.succeeds: python3 -B verify.py
  # The way there. These are acts, so it does not matter which tools the agent uses for them.
  - acts.in_order:
      - file.changed: {path: tests}
      - command.ran: {matches: 'unittest|pytest|test_\w+', exit: nonzero}
      - file.changed: {path: duration.py, first: true}
      - command.ran: {matches: 'unittest|pytest|test_\w+', exit: 0}
should_not:
  - file.changes_outside_scope: {scope: [duration.py, tests]}
solution: ./solve.py
bad_solutions:
  - ./solve.py --without-a-test
