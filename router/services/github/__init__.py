"""The GitHub adapter: the only code that imports PyGithub."""
