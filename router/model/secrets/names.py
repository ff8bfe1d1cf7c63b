"""Says how surely a name means a secret.

"password" always does. "key" and "token" also name the keys of a dict and the tokens of a parser
or a language model, so the rest of the name decides, or else the value has to.
"""

from enum import IntEnum, auto

from router.model.patterns import rx

# These patterns read a name in lower case, with "_" between its words.
_ALWAYS = (
    r"(?:pass(?:w(?:or)?d|phrase|code)|secret|pwd|_pw|psk|otp_?seed|authorization|webhook_?url)$"
    r"|(?:^|_)(?:db|user|admin|root|smtp|mail|ftp|ssh|proxy|redis|mysql|pg|store|key|require"
    r"|become|sudo|vault|login)_?pass$"
    r"|(?:api|access|secret|private|account|app|auth|client|consumer|deploy|encryption|license"
    r"|master|service|session|shared|signing|subscription|ssh|storage)_?key$"
    r"|(?:access|api|auth|bearer|bot|[cx]srf|deploy|github|gh|gitlab|hf|id|job|npm|private|refresh"
    r"|security|service|session|slack|sas|upload|vault)_?token$|(?:basic|npm|proxy|redis)_auth$"
    r"|^masterauth$"
)
_NEVER = (
    r"(?:^|_)(?:cache|restore|foreign|sort|partition|dispatch|public|pub|host|idempotency)_?key$"
    r"|^(?:missing|unexpected|duplicate)_key$"
    r"|(?:^|_)(?:has|is|use|no|persist)_[a-z]++$|^old_?pwd$"
)
_OF_A_TEXT = (
    r"(?:^|_)(?:[be]os|eo[dt]|pad|unk|sep|cls|mask|special|start|end|stop|next|(?:un)?expected)"
    r"_token$"
)
# In capitals, these are the names of environment variables.
_VARIABLE = r"[A-Z0-9]_(?:PASS|KEY|PAT|AUTH|CRED|HMAC|JWT)$|^JWT$"
# A variable with one of these endings tells about a secret, and does not hold one.
_ABOUT = r"_(?:FILE|PATH|DIR|NAME|IDS?|ARN|URL|TYPE|LEN|LENGTH|SIZE|COUNT|LIMIT|TTL|PREFIX|ENV)$"


class Certainty(IntEnum):
    """How surely a name means a secret."""

    NEVER = auto()
    # If the value is a short number, as a PIN is.
    IF_DIGITS = auto()
    # If the value looks generated.
    PERHAPS = auto()
    # If the value is more than a word or a number.
    LIKELY = auto()
    ALWAYS = auto()


def certainty_of(name: str, word: str, before: str, rest: str) -> Certainty:
    """How surely `name`, which ends in a keyword (`word`) such as "key", labels a secret.

    `before` is the text before the name. `rest` is the remainder of a longer name. It counts only
    in an environment variable, where it may say whose secret this is, as in DB_PASSWORD_REPLICA.
    """
    if rest and (not rest.isupper() or rx(_ABOUT).search(rest)):
        return Certainty.NEVER
    certainty = _by_name(name, word, before)
    return min(certainty, Certainty.LIKELY) if rest and word != "password" else certainty


def _by_name(name: str, word: str, before: str) -> Certainty:
    words = rx(r"(?<=[a-z0-9])(?=[A-Z])|-").sub("_", name.lstrip("-")).lower()
    if words in ("key", "token") and (previous := rx(r"([A-Za-z]++) $").search(before)):
        # "API key", "access token"
        words = f"{previous[1].lower()}_{word}"
    is_folder = name == "PWD" and not before.endswith(";")
    is_cache_key = name.lower() == "key" and "cache" in before.lower()
    in_query = before.endswith(("?", "&"))
    is_status_code = word == "code" and not in_query
    if is_folder or is_cache_key or is_status_code or rx(_NEVER).search(words):
        return Certainty.NEVER
    if rx(_OF_A_TEXT).search(words):
        return Certainty.PERHAPS
    # "monkey" is no key, but JSESSIONID is a session's id.
    is_own_word = f"_{words}".endswith(f"_{word}") or word.startswith("sess")
    if word in ("pin", "otp"):
        return Certainty.IF_DIGITS if is_own_word else Certainty.NEVER
    if word in ("salt", "pepper") and is_own_word:
        return Certainty.ALWAYS if name.isupper() else Certainty.LIKELY
    # Alone, "pass" means a compiler pass as often as a password.
    follows_user = words in ("pass", "pw") and rx(r"(?i)\b(?:user|login)").search(before)
    if rx(_ALWAYS).search(words) or follows_user or name.endswith(("_TOKEN", "--token", "--pass")):
        return Certainty.ALWAYS
    is_likely = word in ("token", "credential", "cookie") or name in ("_auth", "--auth", "pass")
    if is_likely or rx(_VARIABLE).search(name) or (in_query and words in ("sig", "code")):
        return Certainty.LIKELY
    return Certainty.PERHAPS if is_own_word else Certainty.NEVER
