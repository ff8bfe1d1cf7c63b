"""The GitHub Action: `python -m router.action`, steered by action.yml through the environment.

Its token has 1,000 requests an hour, and reconciling a red pull request takes dozens. So the
`find` step first looks, with a few, whether there is news that the bot's posts lack.
"""

from router.action.steps import run_action

__all__ = ["run_action"]
