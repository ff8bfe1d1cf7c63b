# Runs owner-router. This file belongs in .github/workflows/owner-router.yml on the default branch,
# with owner-router's repository and a commit in both `uses:` lines.
#
# It is safe for forks: every trigger runs the default branch's copy of this file, and no step
# checks out or runs a pull request's code.

# Keep this name: owner-router knows its own runs by it.
name: owner-router

on:
  workflow_run:
    # A failure in a workflow that is not named here waits for the schedule.
    workflows:
      - pull
      - trunk
      - Lint
      - Apple
      - Build Presets
      - Test CUDA Builds
      - Test CUDA Windows*
      - Test * Backend
    types: [completed]
  issue_comment:
    types: [created]
  # For all that no event brings, such as a failed job in a run that is still going.
  schedule:
    - cron: "7,22,37,52 * * * *"
  workflow_dispatch:

permissions: {}

jobs:
  find:
    # What this drops costs neither a runner nor a request. The schedule catches up on the green
    # runs, cancelled runs and plain replies that matter.
    if: >-
      (github.event_name != 'workflow_run' ||
        github.event.workflow_run.conclusion == 'failure' ||
        github.event.workflow_run.conclusion == 'timed_out' ||
        github.event.workflow_run.run_attempt > 1 ||
        github.event.workflow_run.event == 'merge_group') &&
      (github.event_name != 'issue_comment' ||
        (contains(github.event.comment.body, '/router') && github.event.comment.user.type != 'Bot'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read
      checks: read
      contents: read
      issues: read
      pull-requests: read
    outputs:
      targets: ${{ steps.find.outputs.targets }}
    steps:
      - id: find
        uses: <OWNER>/owner-router@<COMMIT>
        with:
          step: find
          # Without these two secrets, it uses the job's own token.
          app-id: ${{ secrets.OWNER_ROUTER_APP_ID }}
          app-private-key: ${{ secrets.OWNER_ROUTER_APP_PRIVATE_KEY }}

  notify:
    needs: find
    if: needs.find.outputs.targets != '[]'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      # `retry: true` and `/router retry` need `actions: write`.
      actions: read
      checks: read
      contents: read
      issues: write
      pull-requests: write
    strategy:
      fail-fast: false
      # Targets that may ping come first, so they get what is left of the rate limit.
      max-parallel: 4
      matrix:
        # act, which tests this file, reads the matrix even when `find` was skipped.
        target: ${{ fromJSON(needs.find.result == 'success' && needs.find.outputs.targets || '[]') }}
    # One sender at a time for a pull request or a stack of them, and one for all of trunk. This is
    # what keeps a ping from being sent twice.
    concurrency:
      group: owner-router-${{ matrix.target.group }}
      cancel-in-progress: false
    steps:
      - uses: <OWNER>/owner-router@<COMMIT>
        with:
          target: ${{ toJSON(matrix.target) }}
          # With false, it is a dry run: the step summary shows what it would send.
          send: true
          app-id: ${{ secrets.OWNER_ROUTER_APP_ID }}
          app-private-key: ${{ secrets.OWNER_ROUTER_APP_PRIVATE_KEY }}
          slack-token: ${{ secrets.SLACK_BOT_TOKEN }}
          discord-webhooks: ${{ secrets.DISCORD_WEBHOOKS }}
