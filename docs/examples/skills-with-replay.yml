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
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Install the host and the sandbox
        run: |
          npm install --global @anthropic-ai/claude-code@2.1.358
          sudo apt-get update -qq
          sudo apt-get install -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: ./.github/aes
        with:
          args: --sandbox bwrap
