"""The adapters for GitHub and Slack, and what every request needs: retries, threads, a cache."""
