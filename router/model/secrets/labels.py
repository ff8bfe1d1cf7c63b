"""Finds secrets by their label, as in `PASSWORD=…`, `"apiKey": "…"` and `--token …`."""

from collections.abc import Iterator
from re import Match

from router.model.patterns import rx
from router.model.secrets.names import Certainty, certainty_of
from router.model.secrets.randomness import Span, is_opaque

LABEL_HINTS = (
    *("pass", "pw", "secret", "token", "key", "auth", "cred", "sig", "sess", "sid", "_pat"),
    *("code=", "webhook", "cookie", "login", "pin", "otp", "salt", "pepper", "psk", "hmac", "jwt"),
)
# The groups are a keyword ("token"), a neutral ending ("_b64") and any further words ("_replica").
_LABEL = (
    r"(pass(?:w(?:or)?d|phrase|code)?|pwd?|secret|token|key|auth(?:orization)?|cred(?:ential)?"
    r"|sig(?:nature)?|sess(?:ion)?(?:_?id)?|sid|pat|code|cookie|login|webhook(?:_?url)?"
    r"|pin|otp(?:_?seed)?|salt|pepper|psk|hmac|jwt)"
    r"(s?(?:[_-]?(?:\d{1,2}|b(?:ase)?64|base|value|data|string|hash|prod|staging|confirmation))?)"
    r"(?=((?:_[a-z0-9]{1,20}+){0,3}+)(?![a-z0-9_-]))"
)
_LONGEST_NAME = 60
# A value is judged by its start, so that a line of many labels takes little time.
_JUDGED_CHARS = 100
_QUOTE = r"""\\{0,7}["']"""
_STRING_TYPE = r"&?(?:Optional\[)?(?i:(?:secret)?str(?:ing)?)\]?(?: \| None)?"
# What may stand between a name and its value.
_LINK = (
    rf"(?:{_QUOTE})?(?:"
    # An assignment, with a type or a block of YAML
    rf"(?P<sign>(?:\[\d{{0,4}}\]|\])?(?:: ?{_STRING_TYPE})?"
    r" {0,40}+(?:=>|[:?]=|={1,3}|:(?!:)(?: [|>]-?\n)?)[ \t]{0,40}+)"
    # A record with a name and a value, in JSON, YAML or XML
    rf"|(?P<field>,?\s{{1,40}}+(?:{_QUOTE})?[vV]alue(?:{_QUOTE})? ?[:=] ?)"
    # An element of XML or of a property list
    r"""|(?P<element>(?:</key>\s{0,40}+<string|(?: [\w:]{1,30}+="[^"\n]{0,200}+"){0,3})>"""
    r"(?:<!\[CDATA\[|(?=[^<\n]{1,300}+</)))"
    r"|(?P<comma>, ?)|(?P<call>(?=\())"
    r"|(?P<space>(?:(?: for \S{1,40}+)? (?P<verb>is|was):?| provided:?| used:?| ->)?"
    r"(?P<to> (?:set|reset|changed) to)?[ \t]{1,40}+))"
)
# The start of a string, perhaps in a list or a wrapper such as Rust's Some("…").
_OPENING = (
    rf"(?:[\[(]|[A-Z]\w{{1,20}}\()?[bur]?(?:\"\"(?=\")|''(?='))?({_QUOTE}|(?:(?<==)|(?<== ))`)"
)
_SCHEME = r"(?i)(?:basic|bearer|token|bot|digest|negotiate|ntlm|api-?key|key|oauth|ssws) ++"
# A value without quotes ends at white space, or at the next name of a query or a connection string.
_BARE = r"\{[^{}\n]++\}|(?:(?![&,][\w.-]{2,30}=|;[\w .-]{1,30}=|\\n|</|[\"'](?!\w))\S)++"
# What gives the variable after it a value, in a Dockerfile, a shell or a program.
_SETS = r"""(?:(?:ENV|#define|configure set|set(?:x|env| -\w++)) |[sg]etenv\(["'])$"""
# The first half of "user:password". A scheme, a port and a namespace are told by what follows.
_USER = r"(?!(?i:error|arn|urn|env|file):)[\w.@-]{2,64}+:(?![/\\:*]|\$[A-Z{(]|\d{1,5}(?!\w))(?=\S)"
# A PIN has 4 to 8 digits. Fewer are a chip's pin number, and a date is a pinned version.
_PIN = r"(?!20\d{6})\d{4,8}"

# Values that stand in for a secret: nothing, a type, a variable, a mask.
_PLACEHOLDER = (
    r"(?i)none|null|nil|true|false|yes|no|undefined|unset|str(?:ing)?|bytes|int|bool|[01]"
    r"|\W?|[*.\u2026 ]++|\{\}|<[a-z_ |/-]*+>?|\[[a-z ]++\]?"
    r"|\$\{.*|\$\(.*|(?-i:\$[A-Z_]++\d?)|%\w++%|%s|\{\{.*|\{[a-z_.]*+\}?"
)
# An attribute, a call or the name of an environment variable.
_CODE = (
    r"(?:self|this|args|os|config|cfg|settings|process|secrets|env)\.[A-Za-z_]"
    r"|[a-z_.]{3,}+[(\[]\D|[A-Z_]+_(?:TOKEN|KEY|PASSWORD|SECRET)$"
)
# Identifiers with digits: "float16", "Conv2d", "fold_qdq_v2", and a model's "<|im_end|>".
_NAME = r"[A-Za-z_.:/-]++(?:8|16|32|64|\d[dD])?|[a-z]++\d{0,2}(?:_[a-z]*+\d{0,2}[dt]?)++|<\|.*"
# The words with which a sentence goes on after "password:".
_PROSE = (
    r"(?i)an?|the|this|is|was|must|should|can(?:not|'t)?|could|does|not|too|at|field|value|input"
    r"|invalid|missing|required|expected|expired|failed|unable|unknown|incorrect|wrong|empty|error"
    r"|permission|access|authentication|connection|timeout|unbound|parameter|command"
    r"|\w*(?:error|exception):?"
)
# The words with which a sentence goes on after "the password is": most are known by their ending.
_PREDICATE = (
    r"(?i).{0,4}|\w*(?:ed|ing|ly|ble|ive|[ae]nt|[ao]ry|al|ous|ure|ete|ate|ct|id|er|less|wn|[dksv]en"
    r"|set|ways)|short|still|blank|stale|fresh|plain|equal|about|above|below|under|within|outside"
    r"|unique|common|simple|strong|random|right|found|first|built|[a-z]*+[^a-z].*"
)


def labelled(text: str, lower: str) -> Iterator[Span]:
    """The span of each secret that follows a label. `lower` is the text in lower case."""
    end = 0
    for label in rx(_LABEL).finditer(lower):
        if label.start() < end or not (link := rx(_LINK).match(text, label.end(3))):
            continue
        if span := _secret_after(label, link):
            yield span
            end = span[1]


def _secret_after(label: Match[str], link: Match[str]) -> Span | None:
    """The span of the value after a label and its link (such as "="), if it is a secret."""
    text = link.string
    near = text[max(0, label.start() - _LONGEST_NAME) : label.end(1)]
    before = near.rstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-")
    name = near[len(before) :]
    certainty = certainty_of(name, label[1], before, text[label.end() : label.end(3)])
    if certainty is Certainty.NEVER:
        return None
    start, end, is_quoted = _value_at(link, link.end() + _JUDGED_CHARS)
    value = text[start:end]
    is_token_id = label[1] == "token" and value.isdigit() and len(value) <= 6
    if is_token_id or rx(_PLACEHOLDER).fullmatch(value):
        return None
    if not is_quoted and _is_code(value, name):
        return None
    if label[1].startswith(("cred", "auth", "login")) and (user := rx(_USER).match(value)):
        return start + user.end(), _value_at(link, len(text))[1]

    if not link["sign"] and (name.startswith("-") or ("_" in name and rx(_SETS).search(before))):
        is_secret = not value.startswith("-") and _is_secret(value, certainty)
    elif link["comma"]:
        # The other half of a pair, and not the next name in a list of names.
        is_pair = before[-2:-1] == "(" and not text.startswith(",", end + 1)
        is_secret = is_quoted and is_pair and _is_secret(value, certainty)
    elif link["call"] is not None:
        is_setter = name.startswith(("set", "with")) and text.startswith(")", end + 1)
        is_secret = is_quoted and is_setter and _is_secret(value, certainty)
    elif link["space"]:
        # What follows a test's name is its result or its duration.
        if value.startswith("(") or name.lower().startswith("test"):
            return None
        # A compound name is a setting's, as in "requirepass …".
        is_setting = certainty is Certainty.ALWAYS and name.lower() != label[1] + label[2]
        is_secret = is_setting and _is_secret(value, Certainty.LIKELY)
        is_secret = is_secret or _is_named_in_prose(value, certainty, link, is_quoted=is_quoted)
    else:
        # A sentence goes on after the colon, or a comparison names a variable.
        goes_on = link[0].startswith(":") and (name[:5] == "test_" or rx(_PROSE).fullmatch(value))
        is_doubtful = not is_quoted and (goes_on or "==" in link[0])
        is_secret = _is_secret(value, Certainty.PERHAPS if is_doubtful else certainty)
    if not is_secret:
        return None

    start, end, _ = _value_at(link, len(text))
    if link["sign"] and not is_quoted and label[1].startswith(("passw", "passp", "pwd")):
        end = _end_of_phrase(text, end, "\n" if label[1] == "passphrase" else before)
    return start, end


def _is_secret(value: str, certainty: Certainty) -> bool:
    if certainty is Certainty.ALWAYS:
        return True
    if certainty is Certainty.IF_DIGITS:
        return bool(rx(_PIN).fullmatch(value))
    if certainty is Certainty.LIKELY and _is_more_than_a_word(value):
        return not _is_path(value)
    return is_opaque(value) and not _is_path(value)


def _value_at(link: Match[str], limit: int) -> tuple[int, int, bool]:
    """Where a value starts and ends, and whether it is quoted. A scheme such as "Basic" is kept."""
    text = link.string
    opening = rx(_OPENING).match(text, link.end())
    start = (opening or link).end()
    scheme = rx(_SCHEME).match(text, start)
    start = scheme.end() if scheme else start
    if opening:
        quote = opening[1][-1]
        inside = rf"(?:[^\\{quote}\n]|\\++[^{quote}])*+"
        if opening[1] == quote:
            inside = rf"(?:[^\\{quote}\n]|\\.)*+"
        found = rx(inside).match(text, start, limit)
        return start, found.end() if found else start, True
    if link["element"]:
        closing = "]]>" if link["element"].endswith("[") else "<"
        return start, max(start, text.find(closing, start, start + 303)), True
    found = rx(_BARE).match(text, start, limit)
    value = found[0] if found else ""
    return start, start + len(value if value[:1] == "{" else value.rstrip(".,;:)]}>\\")), False


def _end_of_phrase(text: str, end: int, before: str) -> int:
    """The end of a password with spaces, in a connection string or on a line of its own."""
    if before.endswith(";"):
        rest = rx(r"""(?: [^\s;"'=]{1,40}+){1,8}(?=;)""").match(text, end)
    elif before.rstrip(" ").endswith("\n") or before.isspace():
        rest = rx(r"(?m)(?: [^\s=/]{1,40}+){1,8}$").match(text, end)
    else:
        return end
    return rest.end() if rest else end


def _is_named_in_prose(
    value: str, certainty: Certainty, link: Match[str], *, is_quoted: bool
) -> bool:
    """Whether the word after "password" or "token" in a sentence is the secret itself."""
    is_password = link.string[link.start() - 4 : link.start()].lower() in ("word", "rase")
    if is_password and (is_quoted or rx(r"[A-Za-z][\d!@#$%]|\d[A-Za-z]|^\d{4,}$").search(value)):
        return True
    is_stated = is_password and link["verb"] and not link["to"]
    if is_stated and not (rx(_PROSE).fullmatch(value) or rx(_PREDICATE).fullmatch(value)):
        return True
    if certainty is Certainty.ALWAYS and link[0].strip() and _is_more_than_a_word(value):
        return True
    is_long = len(value) >= (8 if certainty is Certainty.ALWAYS else 16)
    return is_long and _is_secret(value, min(certainty, Certainty.PERHAPS))


def _is_code(value: str, name: str) -> bool:
    """Whether a value is source code that fetches the secret, as in `password=args.password`."""
    return value.lower() == name.lower() or bool(rx(_CODE).match(value))


def _is_more_than_a_word(value: str) -> bool:
    """Whether a value mixes letters with digits or signs, unlike a name, a dtype or a number."""
    is_name = rx(_NAME).fullmatch(value)
    has_both = rx(r"[A-Za-z]").search(value) and rx(r"[\d!@#$%^&*+]").search(value)
    return len(value) >= 6 and " " not in value and bool(has_both) and not is_name


def _is_path(value: str) -> bool:
    return bool(rx(r"[~.]{0,2}/[a-z.][a-z_-]++/|[A-Z]:\\|.*\.[a-z]{2,6}(?::\d++)*+$").match(value))
