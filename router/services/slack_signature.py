"""Checks that a request came from Slack."""

from slack_sdk.signature import SignatureVerifier


def is_from_slack(secret: str, body: bytes, timestamp: str, signature: str) -> bool:
    """Whether Slack signed the request, and did so within the last five minutes."""
    try:
        return SignatureVerifier(secret).is_valid(body, timestamp, signature)
    except (ValueError, TypeError, OverflowError):
        # slack-sdk raises on a timestamp that is no number, and on bytes that are not text.
        return False
