"""Makes untrusted text (logs, test names, titles, job names) harmless to print.

Each renderer adds the escaping of its own format on top of `plain`.
"""

from router.model.patterns import rx

MASK = "***"
ELLIPSIS = "…"

_TOKEN = r"""(?x)
    (?:gh[pousr]_[A-Za-z0-9][\w.-]{19,} | github_pat_\w{20,}
      | xox[a-z]-[\w-]{10,} | xapp-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16}
      | \b(?:hf_[A-Za-z0-9]{30,} | npm_[A-Za-z0-9]{30,} | pypi-[\w-]{40,} | glpat-[\w-]{20,}
            | sk-[\w-]{20,} | AIza[\w-]{35})
      | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
      | (?<=hooks\.slack\.com/services/)[\w/]+
      | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----[\s\w+/=\\]*)
"""
# The first group is the part that is kept: it says what was masked.
_LABELLED = r"""(?ix)
    ( \bbearer\ (?=[\w.~+/=-]{16})
    | \bauthorization["']?:\ ?["']?(?:basic|token)[ ]
    | (?:token|secret|password|passwd|api_?key|access_key|signature|\bsig)["']?(?:=|:\ ?)["']?
        (?=[\w.~+/=%-]{12})(?=[a-z_.~+/=%-]{0,200}\d)
    ) [\w.~+/=%-]+
    | (://[^\s/:@]{0,100}:) [^\s/@]{1,300} (?=@)
"""
# Every match holds one of these. Looking for them first spares most text the patterns.
_TOKEN_HINTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "xox", "xapp-", "AKIA", "ASIA"),
    *("hf_", "npm_", "pypi-", "glpat-", "sk-", "AIza", "eyJ", "hooks.slack", "-----BEGIN"),
)
_LABEL_HINTS = ("bearer", "authorization", "token", "secret", "passw", "key", "sig", "://")
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))"
# Controls, and the characters that reorder or hide the text around them.
_UNPRINTABLE = (
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)


def mask(text: str) -> str:
    """Hide strings that look like credentials."""
    if any(map(text.__contains__, _TOKEN_HINTS)):
        text = rx(_TOKEN).sub(MASK, text)
    if not any(map(text.lower().__contains__, _LABEL_HINTS)):
        return text
    return rx(_LABELLED).sub(rf"\1\2{MASK}", text)


def plain(text: str) -> str:
    """One line with no credential, terminal escape or workflow command in it."""
    if not text.isprintable():
        text = rx(_UNPRINTABLE).sub("", rx(_ESCAPE).sub("", text))
        text = " ".join(line.strip() for line in text.expandtabs(1).splitlines() if line.strip())
    # The Actions runner obeys "##[name]" anywhere in a line, and "::name" at its start
    # (actions/runner, ActionCommand.cs).
    text = mask(text).replace("##[", "## [").strip()
    return ": " + text[1:] if text.startswith("::") else text


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + ELLIPSIS
