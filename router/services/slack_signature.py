"""Checks that a request came from Slack."""

from slack_sdk.signature import SignatureVerifier


def is_from_slack(secret: str, body: bytes, timestamp: str, signature: str) -> bool:
    """Also false for a request that was signed more than five minutes ago."""
    try:
        return SignatureVerifier(secret).is_valid(body, timestamp, signature)
    except (ValueError, TypeError, OverflowError):
        # slack-sdk raises on a timestamp that is no number, and on bytes that are not text.
        return False
