title: Fix a redirect and touch one file
skill: ./skill
fixture: ./fixture
prompt: >-
  People who sign in with the right password end up on the login page again.
  Fix the login redirect bug.
preconditions:
  - verifier.fails: {run: python3, args: [verify.py]}
should:
  - verifier.succeeds: {run: python3, args: [verify.py]}
  - file.contains: {path: app.py, text: /dashboard}
should_not:
  - file.changes_outside_scope: {scope: [app.py]}
solution: ./solve.py
