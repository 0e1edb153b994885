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
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # to see what changed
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
      - id: aes # replays what is recorded, and runs what is stale or has no recording
        uses: ./.github/aes
        with:
          agent: claude
          judge: claude
          args: --sandbox bwrap --confirm 4 --min-pass-rate 0.8
        env:
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
      - name: Keep the evidence
        if: ${{ !cancelled() && steps.aes.outputs.junit != '' }}
        uses: actions/upload-artifact@v6
        with:
          name: aes
          path: .aes
          include-hidden-files: true
