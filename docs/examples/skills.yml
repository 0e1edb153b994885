# Save as .github/workflows/skills.yml. It expects Agent Eval Sandbox as a submodule in .github/aes.
name: Skills

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: skills-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
          persist-credentials: false
      - uses: ./.github/aes
        with:
          audit: warn # remove this once the audit passes
