"""The one exception that users see."""


class RouterError(Exception):
    """Nothing could be done. The message names the file or service, the cause and the fix."""
