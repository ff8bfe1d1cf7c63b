name: owner-router
description: Pings the team that owns a CI failure on GitHub and in its chat, with the real error, once.
branding:
  icon: at-sign
  color: blue

inputs:
  step:
    description: >-
      `notify` reconciles what the event is about. `find` only works out where there is work, so
      that another job can notify inside the right concurrency group.
    default: notify
  target:
    description: One entry of find's `targets`, as JSON. By default the event decides.
    default: ""
  snapshot:
    description: The `snapshot` of `find`. It only saves requests.
    default: ""
  send:
    description: With `false`, it is a dry run that writes only the step summary.
    default: "false"
  owners:
    description: A local rules file. By default the rules come from the default branch.
    default: ""
  github-token:
    description: Needs actions, checks and contents (read), and issues and pull-requests (write).
    default: ${{ github.token }}
  app-id:
    description: With `app-private-key`, posts as a GitHub App, whose team mentions do notify.
    default: ""
  app-private-key:
    description: The App's private key.
    default: ""
  slack-token:
    description: A Slack bot token. Without it, Slack is left out.
    default: ""
  discord-webhooks:
    description: Discord's webhooks, as `name=address` pairs. Without them, Discord is left out.
    default: ""

outputs:
  targets:
    description: From `find`, a JSON list. Each entry has `pr` (null for a branch) and `group`.
    value: ${{ steps.router.outputs.targets }}
  snapshot:
    description: From `find`, what it has read from GitHub, packed for the jobs that notify.
    value: ${{ steps.router.outputs.snapshot }}

runs:
  using: composite
  steps:
    # The runner's own Python saves a download, but the lock may have no wheels for it.
    - id: own
      name: Install owner-router
      shell: bash
      run: |
        if bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/owner-router"; then
          echo "installed=true" >>"$GITHUB_OUTPUT"
        fi

    # It has to update the environment: on a self-hosted Linux runner, its Python starts only with
    # the LD_LIBRARY_PATH that it sets.
    - if: steps.own.outputs.installed != 'true'
      uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
      with:
        python-version: "3.12"

    - if: steps.own.outputs.installed != 'true'
      name: Install owner-router with that Python
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/owner-router"

    - id: router
      name: Run owner-router
      shell: bash
      env:
        INPUT_STEP: ${{ inputs.step }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
        INPUT_SEND: ${{ inputs.send }}
        INPUT_OWNERS: ${{ inputs.owners }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        GITHUB_APP_ID: ${{ inputs.app-id }}
        GITHUB_APP_PRIVATE_KEY: ${{ inputs.app-private-key }}
        SLACK_BOT_TOKEN: ${{ inputs.slack-token }}
        DISCORD_WEBHOOKS: ${{ inputs.discord-webhooks }}
      run: |
        "$RUNNER_TEMP/owner-router/venv/bin/python" -I -m router.action
