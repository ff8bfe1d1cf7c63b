"""Reports over many pull requests: `replay` and `digest`."""
