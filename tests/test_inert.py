"""Credentials in untrusted text are masked, and ordinary errors are left alone."""

import pytest

from router.model.inert import mask

SECRET = "a1b2c3d4e5f6g7h8i9j0k1l2m3n4o5p6"


@pytest.mark.parametrize(
    "template",
    [
        *("ghp_{}", "github_pat_{}", "xoxb-{}", "hf_{}", "Bearer {}", "Authorization: Basic {}"),
        *("MY_TOKEN={}", "secret: {}", '"password": "{}"', "passwd={}", "API_KEY={}"),
        *("?X-Signature={}", "&sig={}", "postgresql://user:{}@host/db"),
    ],
)
def test_a_credential_is_masked(template):
    masked = mask(f"failed with {template.format(SECRET)} today")
    assert SECRET not in masked
    assert masked.startswith("failed with ")
    assert masked.endswith(" today")


@pytest.mark.parametrize(
    "text", ["unexpected token: identifier_expected", "test_keys.py::test_sig[token=3]"]
)
def test_an_ordinary_error_is_kept(text):
    assert mask(text) == text
