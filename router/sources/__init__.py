"""Where CI results come from: local files, or GitHub Actions."""
