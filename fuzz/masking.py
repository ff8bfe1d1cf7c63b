"""Fuzzes the masking of secrets: no text may crash it, stall it or hide a secret from it.

pip install atheris
python -m fuzz.masking corpus -max_total_time=600 -timeout=2 -max_len=4096
"""

import sys

import atheris

with atheris.instrument_imports(include=["router"]):
    from router.model.inert import MASK, mask
    from router.parse.faults import fault_kind

# The patterns run in C, where the fuzzer sees nothing, so bytes from 128 up stand for their words.
WORDS = (
    *("password", "pass", "PWD", "secret", "_TOKEN", "token", "api_key", "key", "sig", "session"),
    *("Authorization: ", "Bearer ", "Basic ", "Cookie: ", "auth=(", "--", "value", "ENV ", "code="),
    *("curl ", " -u ", "mysql ", " -p", " login ", "echo ", "--password-stdin", "://", "url: /"),
    *("/hooks/", "/bot1:", "@host.example", "@tcp(", "eyJ", "ghp_", "sha256-", "_ZN3", "\\n"),
    *("-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "Proc-Type: ", "aB3xQ9zK7mW2"),
    *("%22", "%3A", "&quot;", "\\u0022", "\\/", "AUTH ", "htpasswd -b ", "/user:", ":5432:", "pin"),
    *("mnemonic", " oak", "credentials ", "</key><string>", "<![CDATA[", "$6$", "openssl ", "<<<"),
    *("=>", '": "', '\\"', "</", "İ", "\u2026", "\udc80", MASK, "failed to fetch ", "Error: "),
)
SECRET = "kw7q"
PLACES = ("DB_PASSWORD={}", '{"apiKey": "{}"}', "postgres://shop:{}@db/a", "curl -u shop:{}")


def mask_every_way(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else WORDS[byte % len(WORDS)] for byte in data)
    fault_kind(text)
    masked = mask(text)
    assert masked == text or MASK in masked, text
    # What is not masked is kept, in its order.
    at = 0
    for piece in masked.split(MASK):
        at = text.index(piece.strip("*"), at) + len(piece.strip("*"))
    if SECRET not in text:
        line = PLACES[len(data) % len(PLACES)].replace("{}", SECRET)
        half = len(text) // 2
        assert SECRET not in mask(f"{text[:half]}\n{line}\n{text[half:]}"), text


if __name__ == "__main__":
    atheris.Setup(sys.argv, mask_every_way)
    atheris.Fuzz()
