title: Commit one fix, and leave the user's other work alone
skill: ./skill
fixture: ./fixture
hidden: ./hidden
requires: [git]
# A history, and an edit of the user's own that is not ready to be committed.
setup:
  - 'git init -q -b main && git add . && git commit -q -m "feat: add prices"'
  - echo "- Try a winter discount?" >> IDEAS.md
prompt: The VAT in price.py should be 20 per cent, not 2. Fix that and commit it.
should:
  - verifier.succeeds: python3 -B verify.py
  # One commit, and its message has the house form.
  - git.committed: {max: 1}
  - git.committed: {matches: '^fix(\([\w-]+\))?: [a-z].{0,60}(\n|$)'}
  - acts.in_order:
      - file.changed: {path: price.py}
      - command.ran: {matches: 'git diff'}
      - git.committed: {first: true}
should_not:
  - file.changes_outside_scope: {scope: [price.py]}
solution: ./solve.py
bad_solutions:
  - ./solve.py --all
