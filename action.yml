name: Agent Eval Sandbox
description: Check and audit agent skills, replay their recordings, and run what a change touches.
branding:
  icon: check-circle
  color: green

inputs:
  paths:
    description: Skills, scenario files or folders to search, one a line.
    default: .
  agent:
    description: The players under test, one a line. Without one, only check, audit and replay run.
    default: ""
  judge:
    description: The player that scores criteria.
    default: ""
  user:
    description: The player for User and Adversary.
    default: ""
  changed-since:
    description: Run only what changed since this commit. Empty runs everything.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  args:
    description: More flags for `aes run`, quoted as in a shell. Nothing in them is expanded.
    default: ""
  audit:
    description: "`warn` keeps `aes audit` from failing the job, and `false` leaves it out."
    default: "true"
  replay:
    description: "`false` leaves out `aes replay`, so that recorded scenarios run too."
    default: "true"
  out:
    description: The folder for runs, the ledger, junit.xml and summary.md.
    default: .aes

outputs:
  verdict:
    description: Of the run; `pass`, `warn`, `fail`, `error`, `waiting`, or `skipped` if none ran.
    value: ${{ steps.aes.outputs.verdict }}
  replay:
    description: The worst of the replays; `broken`, `stale`, `same`, or empty if none was played.
    value: ${{ steps.aes.outputs.replay }}
  junit:
    description: The JUnit file, if scenarios ran.
    value: ${{ steps.aes.outputs.junit }}
  ledger-head:
    description: The ledger's last hash, for `aes verify --head`.
    value: ${{ steps.aes.outputs.ledger-head }}

runs:
  using: composite
  steps:
    - id: aes
      name: Check, audit, replay and run
      shell: bash
      # Inputs reach the script as variables, so that none is ever read as shell code.
      env:
        AES_ACTION_PATHS: ${{ inputs.paths }}
        AES_ACTION_AGENT: ${{ inputs.agent }}
        AES_ACTION_JUDGE: ${{ inputs.judge }}
        AES_ACTION_USER: ${{ inputs.user }}
        AES_ACTION_CHANGED_SINCE: ${{ inputs.changed-since }}
        AES_ACTION_ARGS: ${{ inputs.args }}
        AES_ACTION_AUDIT: ${{ inputs.audit }}
        AES_ACTION_REPLAY: ${{ inputs.replay }}
        AES_ACTION_OUT: ${{ inputs.out }}
      run: python3 -I "$GITHUB_ACTION_PATH/tools/action.py"
