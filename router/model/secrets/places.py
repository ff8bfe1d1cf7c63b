"""Finds secrets by where they stand: in an address, a command, a header or a key file."""

from collections.abc import Iterator

from router.model.patterns import rx
from router.model.secrets.randomness import Span, is_opaque, is_random

# What stands between two arguments, in a shell or in a printed list.
_NEXT = r"""(?:["']?,? ++["']?)"""
_ARGUMENT = r"""((?<=')[^'\n]++|(?<=")[^"\n]++|(?!\$[A-Z{(])[^\s"'-][^\s"']*+)"""
_SAME_COMMAND = r"\b[^\n|;&]{0,300}?[ \"']"
_KEY_LINE = r"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# A line feed, perhaps escaped, and the margin that a test runner or a diff puts after it.
_BREAK = r"""(?:\s|\\++[nr]|(?<=\s)[E+>|-](?=\s)|["',])"""
_BASE64 = r"[A-Za-z0-9+/]"

# Each row has strings of which every match holds one, and a pattern whose group is the secret.
_PLACES: tuple[tuple[tuple[str, ...], str], ...] = (
    # A private key: to its last line or, where that is cut off, as far as its body goes.
    (
        ("PRIVATE KEY",),
        rf"(-----BEGIN {_KEY_LINE}(?:(?:(?!-----)[\s\S])*+-----END {_KEY_LINE}"
        rf"|(?:{_BREAK}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}"
        rf"|{_BASE64}{{16,}}+=*+|{_BASE64}++=*+(?=$|\n|\\n|\.\.\.)))*+))",
    ),
    (("PRIVATE KEY",), rf"(?<!{_BASE64})({_BASE64}++=*+){_BREAK}{{1,40}}+-----END {_KEY_LINE}"),
    # Tokens that announce themselves, even where too little of them is random.
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "xox", "xapp-", "AKIA", "ASIA"),
        r"(gh[pousr]_[A-Za-z0-9][\w.-]{19,}|github_pat_\w{20,}|x(?:ox[a-z]|app)-[\w-]{10,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16})",
    ),
    (
        ("hf_", "npm_", "pypi-", "glpat-", "sk-", "AIza"),
        r"(?<![\w-])((?:hf|npm)_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}|(?:glpat|sk)-[\w-]{20,}"
        r"|AIza[\w-]{35})",
    ),
    (("eyJ",), r"(?<![\w-])(eyJ[\w-]{8,}+(?:\.[\w-]++){2,4})"),
    (("bearer",), r"(?i)\bbearer ++((?=[\w.~+/=-]{16}|[a-z_.-]{0,15}\d)[\w.~+/=-]{6,})"),
    (
        ("cookie",),
        r"""(?i)cookies?(?:\\?["']?\]? ?(?:=>|[:=]) ?|["']?,? )\[?b?\\?["']?"""
        r"""((?:[\w.%$-]{1,100}+=(?:"[^"\s]*+"|[^\s;"']*+)(?:; ?(?=[\w.-]++=))?)++"""
        r"|\{[^{}\n]++\})",
    ),
    # The options whose letter means a password only to these programs.
    (
        ("curl",),
        rf"\bcurl{_SAME_COMMAND}(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)"
        rf"""(?:=|{_NEXT})?[^\s:"']{{0,100}}+:{_ARGUMENT}""",
    ),
    (("curl",), rf"""\bcurl{_SAME_COMMAND}(?:-u|--user){_NEXT}([^\s:"']++):(?![^\s"'])"""),
    (("curl",), rf"\bcurl{_SAME_COMMAND}-b{_NEXT}(?=[\w.-]++=){_ARGUMENT}"),
    (
        ("mysql", "mariadb", "7z"),
        rf"""\b(?:mysql\w*+|mariadb|7z){_SAME_COMMAND}-p["']?{_ARGUMENT}""",
    ),
    (
        ("login", "sshpass", "twine", "mongo", "-keychain"),
        rf"(?:(?: login|'login|\btwine|\bmongo[a-z]*+|-keychain){_SAME_COMMAND}|\bsshpass{_NEXT})"
        rf"-p(?:=|{_NEXT})?{_ARGUMENT}",
    ),
    # Many more take a password after the user. A port there has no letters, and a word no digits.
    (
        (" -p ",),
        r"(?: -[uU]| --user(?:name)?) [\w@-]++ -[pP] [\"']?(?![\d.:]++(?![\w!@#%&*+])|[./~]|\w++/)"
        rf"(?=[A-Za-z]*+[\d!@#%&*+]){_ARGUMENT}",
    ),
    (("ldap",), rf"\bldap[a-z]++{_SAME_COMMAND}-w{_NEXT}{_ARGUMENT}"),
    (("redis-cli",), rf"\bredis-cli{_SAME_COMMAND}-a{_NEXT}{_ARGUMENT}"),
    (("zip ", "sqlcmd"), rf"\b(?:(?:un)?zip|sqlcmd){_SAME_COMMAND}-P{_NEXT}{_ARGUMENT}"),
    (("signtool",), rf"\bsigntool{_SAME_COMMAND}/p{_NEXT}{_ARGUMENT}"),
    (("ssh-keygen",), rf"\bssh-keygen{_SAME_COMMAND}-[NP] [\"']?{_ARGUMENT}"),
    (("SecureString",), rf"\bConvertTo-SecureString(?: -String)?{_NEXT}{_ARGUMENT}"),
    (("gh secret",), rf"\bgh secret set{_SAME_COMMAND}(?:-b|--body){_NEXT}{_ARGUMENT}"),
    # A user and a password in one argument, or in a line of .netrc.
    (("smb", "lftp"), rf"\b(?:smb[a-z]++|lftp){_SAME_COMMAND}-[uU] [\w.@\\/-]++[%,]{_ARGUMENT}"),
    (("sqlplus",), r"\bsqlplus(?: -\w++){0,3} \w++/([^\s@]++)"),
    (("machine ",), r"\bmachine \S{1,200}+\s++login \S{1,200}+\s++password (\S++)"),
    (
        ("-stdin", "-with-token", "chpasswd"),
        rf"""\becho ["']?{_ARGUMENT}["']? ?\|[^\n|]{{0,200}}(?:-stdin|-with-t|chpasswd)""",
    ),
    # A user and a password, as Python's HTTP clients take them.
    (
        ("auth=(", "auth(", "ials=(", "login("),
        r"""(?:[aA]uth|credentials|login)=?\(["'][^"'\n]{0,100}+["'], ?["']([^"'\n]++)""",
    ),
    ((" pass:", "'pass:"), rf"-pass(?:in|out|word)?{_NEXT}pass:{_ARGUMENT}"),
    (
        ("Basic ",),
        rf"\bBasic ((?={_BASE64}{{1,20}}?[a-z0-9][A-Z](?![a-z]{{3}})){_BASE64}{{8,}}=*+)",
    ),
    (("response=",), r"""\bresponse=\\?"([0-9a-f]{32,})"""),
    (("identified",), r"""(?i)\bidentified (?:with \w++ )?by ["']([^"'\n]++)"""),
    # An address with no scheme, as Go's and Oracle's database drivers take it.
    (
        ("@",),
        r"""(?:(?<![^\s"'=(])(?!mailto|npm)[\w.-]{1,64}+:|:thin:\w{1,64}+/)(?![/:\\])"""
        r"""([^\s"']{1,100})@(?:tcp\(|//|(?!sha\d)[a-z][\w.-]{0,100}+:\d|\d++(?:\.\d++){3})""",
    ),
)

# An address, or the path that urllib3 and access logs print without its host.
_ADDRESS = (
    r"""(?:://|\burl: (?=/)|\b(?:POST|GET) (?=/)|\b(?=hooks\.|discord\w{0,3}\.com/))[^\s"<>]++"""
)
_ADDRESS_HINTS = ("://", "url: /", "t /", "hooks")
# A password may hold "/" and "@". It ends at the first "@" before a host, or else at the last.
_USER_AND_PASSWORD = (
    r"://([^\s/:]{0,200}+):(?![\w.-]++@sha\d)"
    # Digits are a port, unless a host comes after them and before any further folder or query.
    r"(?:(?!\d{1,5}(?:[/?#]|\W*+$))|(?<!localhost:)(?=\d++[/?#][^/=:@]{1,100}+@"
    r"(?:[a-zA-Z][\w-]*+[.:/]|\d++(?:\.\d++){3})(?<!sha256:)))"
    r"(.{0,300}?(?=@[\w-]++(?:\.[\w-]++)++(?:[:/?]|\W*+$))|.{0,300}(?=@))"
)
_WEBHOOK = r"(?i)(?:[/.]|^)(?:incoming-?)?(?:web)?hooks?(?:b2)?[/.]|^url: /services/|/(?=bot\d++:)"
_HINTED = [(hint.lower(), pattern) for hints, pattern in _PLACES for hint in hints]
PLACE_HINTS = (*dict(_HINTED), *_ADDRESS_HINTS)


def placed(text: str, hints: set[str]) -> Iterator[Span]:
    """`hints` are those that the text holds."""
    for pattern in {pattern for hint, pattern in _HINTED if hint in hints}:
        yield from (found.span(1) for found in rx(pattern).finditer(text))
    if not hints.isdisjoint(_ADDRESS_HINTS):
        for address in rx(_ADDRESS).finditer(text):
            at = address.start()
            spans = (*_in_login(address[0]), *_in_path(address[0]))
            yield from ((at + start, at + end) for start, end in spans)


def _in_login(address: str) -> Iterator[Span]:
    """The password of each address in a string, and its user where that is a token."""
    if "@" not in address:
        return
    for found in rx(_USER_AND_PASSWORD).finditer(address):
        yield found.span(2)
    for found in rx(r"://([^\s/:@]{1,300}+)(?::[^\s/@]{0,300}+)?@").finditer(address):
        if is_opaque(found[1]) or rx(r"[A-Za-z0-9]{20}|\d[A-Za-z]{3}").search(found[1]):
            yield found.span(1)


def _in_path(address: str) -> Iterator[Span]:
    """The parts of a path that let their holder in: a webhook's ids, and any random string."""
    path = address.partition("?")[0].partition("'")[0].rstrip(".,;:)]}")
    hook = rx(_WEBHOOK).search(path)
    if hook and (at := _first_id(path, hook.end() - 1)):
        yield at, len(path)
    for part in rx(r"(?<=/)[\w-]{20,}+(?![\w-]|\.\w)").finditer(path):
        if is_random(part[0]):
            yield part.span()


def _first_id(path: str, start: int) -> int | None:
    """Where a path's first id starts. Documentation and source files are named in words."""
    for part in rx(r"/([^/#]{5,}+)").finditer(path, start):
        if rx(r"\d\D?\d|[A-Z]\d|[A-Za-z]{16}").search(part[1]) or is_opaque(part[1]):
            return part.start(1)
    return None
