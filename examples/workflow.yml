# Copy this to .github/workflows/owner-router.yml on the default branch. Then name your CI
# workflows under `workflows:`, and put this action's repository and a commit in both `uses:`.
#
# It is safe for forks: every trigger runs the default branch's copy of this file, and no step
# checks out or runs a pull request's code.

# Keep this name: owner-router ignores the runs of a workflow that has it.
name: owner-router

on:
  workflow_run:
    workflows: [pull, trunk, Lint]
    types: [completed]
  pull_request_target:
    types: [ready_for_review, reopened]
  issue_comment:
    types: [created]
  # Reminders, mutes that end, and pings that an outage held up.
  schedule:
    - cron: "17 * * * *"

permissions: {}

jobs:
  # Events of one pull request name it in different ways, so this job finds its branch first.
  find:
    if: github.event_name != 'issue_comment' || github.event.comment.user.type != 'Bot'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read
      contents: read
      issues: read
      pull-requests: read
    outputs:
      targets: ${{ steps.find.outputs.targets }}
    steps:
      - id: find
        uses: OWNER/owner-router@main
        with:
          step: find

  notify:
    needs: find
    if: needs.find.outputs.targets != '[]'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
      issues: write
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.find.outputs.targets) }}
    # One sender at a time per head repository and branch, and one for all of trunk. This is
    # what keeps a ping from being sent twice.
    concurrency:
      group: owner-router-${{ matrix.target.group }}
      cancel-in-progress: false
    steps:
      - uses: OWNER/owner-router@main
        with:
          target: ${{ toJSON(matrix.target) }}
          # Start with false, and read the step summaries for a few days.
          send: true
          slack-token: ${{ secrets.SLACK_BOT_TOKEN }}
