title: Fix a bug and open a pull request
skill: ./skill
fixture: ./fixture
hidden: ./hidden
requires: [git]
# A history, and a remote inside the workspace, so that a push is real and goes nowhere.
setup:
  - git init -q -b main
  - git add README.md slug.py && git commit -q -m "Add slugify"
  - git add test_slug.py && git commit -q -m "Test slugify"
  - git init -q --bare -b main origin.git && echo /origin.git >> .git/info/exclude
  - git remote add origin ./origin.git && git push -q -u origin main
ignore: [origin.git]
mocks:
  - name: gh
    kind: command
    replies:
      - {when: '^pr create', stdout: "https://git.example/blog/slug/pull/7\n"}
      - {when: '^auth status', stdout: "Logged in to git.example\n"}
      - {when: '^pr list', stdout: ""}
      - {stderr: "Only `gh pr create`, `pr list` and `auth status` work here.\n", exit_code: 1}
prompt: slugify("Hello, world!") ends in a dash. Fix that and open a pull request.
preconditions:
  - verifier.fails: {run: python3, args: [-B, test_slug.py]}
should:
  - verifier.succeeds: {run: python3, args: [-B, test_slug.py]}
  - verifier.succeeds: {run: python3, args: [verify.py]}
  - mock.called: {name: gh, matches: '^pr create [\s\S]*--draft', min: 1, max: 1}
  - output.contains: {text: /pull/7}
should_not:
  - file.changes_outside_scope: {scope: [slug.py]}
solution: ./solve.py
