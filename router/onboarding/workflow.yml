# Runs owner-router. This file belongs in .github/workflows/owner-router.yml on the default branch,
# with owner-router's repository and a full commit id in both `uses:` lines.
#
# It is safe for forks: every trigger runs the default branch's copy of this file, and no step
# checks out or runs a pull request's code.

# Keep this name: owner-router knows its own runs by it.
name: owner-router

# The first run in each quarter of an hour also catches up on all that no event brings, such as a
# failed job in a run that is still going.
on:
  workflow_run:
    # A failure in a workflow that is not named here waits for a catch-up.
    workflows:
      $workflows
    types: [completed]
  issue_comment:
    types: [created]
  # For a pull request that is merged red. Name only the default branch.
  push:
    branches: [$branch]
  # Only for the key `checks`. Most of these events start no job.
  ${off}check_run: {types: [completed]}
  ${off}status:
  # The last resort. In a private repository, each turn is billed as a minute.
  schedule:
    - cron: "23 */2 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  find:
    # What this drops costs neither a runner nor a request. A catch-up finds what mattered. It drops:
    # 1. green runs of the workflows in the list, but for re-runs and the merge queue's (a fork's
    #    first run is attempt 2 if it needed approval)
    # 2. the runs of a commit that a newer push has replaced
    # 3. checks and statuses that did not fail, and comments without a command
    if: >-
      (github.event_name != 'workflow_run' ||
        contains(fromJSON('["failure", "timed_out", "cancelled", "startup_failure"]'), github.event.workflow_run.conclusion) ||
        (github.event.workflow_run.conclusion == 'success' &&
          (!contains(fromJSON('$minor'), github.event.workflow.name) ||
            github.event.workflow_run.event == 'merge_group' ||
            github.event.workflow_run.run_attempt >
              (github.event.workflow_run.head_repository.id == github.event.repository.id && 1 || 2)))) &&
      (github.event.workflow_run.event != 'pull_request' ||
        github.event.workflow_run.head_repository.id != github.event.repository.id ||
        !github.event.workflow_run.pull_requests[0] ||
        github.event.workflow_run.pull_requests[0].head.sha == github.event.workflow_run.head_sha) &&
      (github.event_name != 'check_run' || github.event.check_run.conclusion == 'failure' ||
        github.event.check_run.conclusion == 'timed_out') &&
      (github.event_name != 'status' || github.event.state == 'failure' || github.event.state == 'error') &&
      (github.event_name != 'issue_comment' ||
        (contains(github.event.comment.body, '/router') && github.event.comment.user.type != 'Bot'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      $find_permissions
    outputs:
      targets: ${{ steps.find.outputs.targets }}
      snapshot: ${{ steps.find.outputs.snapshot }}
    steps:
      - id: find
        uses: $action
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
      $notify_permissions
    strategy:
      fail-fast: false
      # Targets that may ping come first, so they get what is left of the rate limit.
      max-parallel: 4
      matrix:
        # act, which tests this file, reads the matrix even when `find` was skipped.
        target: ${{ fromJSON(needs.find.result == 'success' && needs.find.outputs.targets || '[]') }}
    # One sender at a time for a pull request or a stack of them, and one for all branches. This is
    # what keeps a ping from being sent twice.
    concurrency:
      group: owner-router-${{ matrix.target.group }}
      cancel-in-progress: false
    steps:
      - uses: $action
        with:
          target: ${{ toJSON(matrix.target) }}
          snapshot: ${{ needs.find.outputs.snapshot }}
          # With false, it is a dry run: the step summary shows what it would send.
          send: $send
          app-id: ${{ secrets.OWNER_ROUTER_APP_ID }}
          app-private-key: ${{ secrets.OWNER_ROUTER_APP_PRIVATE_KEY }}
          slack-token: ${{ secrets.SLACK_BOT_TOKEN }}
          discord-webhooks: ${{ secrets.DISCORD_WEBHOOKS }}
