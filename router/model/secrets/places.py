"""Finds secrets by where they stand: in an address, a command, a header or a key file."""

from collections.abc import Iterator

from router.model.patterns import rx
from router.model.secrets.randomness import Span, is_opaque, is_random

# What stands between two arguments, in a shell or in a printed list.
_NEXT = r"""(?:["']?,? ++["']?)"""
_ARGUMENT = r"""((?<=')[^'\n]++|(?<=")[^"\n]++|(?!\$[A-Z{(])[^\s"'-][^\s"']*+)"""
_SAME_COMMAND = r"\b[^\n|;&]{0,300}?[ \"']"
_OPERAND = r"""[^\s"'|;&-][^\s"']{0,200}+"""
_OPTIONS = rf"(?:{_NEXT}-\w{{1,20}}+(?: \d\d?\b)?){{0,5}}+"
_HAS_OPTION = r"""[^\n]{0,30}?[ "']-[a-zA-Z]{0,5}"""
# A value with a digit or a sign, which is not a port or a path.
_MORE_THAN_A_WORD = r"(?![\d.:]++(?![\w!@#%&*+])|[./~]|\w++/)(?=[A-Za-z]*+[\d!@#%&*+])"
_USER = r"""(?<![^\s"'=(\[])(?!mailto|npm)[\w.-]{1,64}+:"""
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
    (("_live_", "_v1_"), r"\b([a-z]{2,4}_(?:live|v1)_(?=[A-Za-z]*+\d)[A-Za-z0-9]{24,})"),
    (("secret-key-",), r"SECRET-KEY-([A-Z0-9]{20,})"),
    # A password's hash, as crypt(3) writes it.
    (
        ("$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$", "$apr1$", "$argon2"),
        r"(?<![\w$])(\$(?:[156y]|2[aby]|apr1|argon2i?d?)\$(?=[\w./$=,+]{20})[\w./$=,+]++)",
    ),
    # The words that restore a wallet are twelve or more, of three to eight letters (BIP 39).
    (
        ("mnemonic", "seed", "phrase"),
        r"(?i:mnemonic|seed|phrase)\w{0,10}+(?: is)?\W{1,8}+((?:[a-z]{3,8}+[ ,\"']{1,4}+){11,23}"
        r"[a-z]{3,8}+)",
    ),
    (("add-mask",), r"::add-mask::(?!\$[A-Z{(])([^\s\"']++)"),
    (("eyJ",), r"(?<![\w-])(eyJ[\w-]{8,}+(?:\.[\w-]++){2,4})"),
    (("bearer",), r"(?i)\bbearer,? ++((?=[\w.~+/=-]{16}|[a-z_.-]{0,15}\d)[\w.~+/=-]{6,})"),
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
    # Many other programs take a password after the user, or joined to the user.
    (
        ("-p ", "-p'", '-p"'),
        rf"[ \"'](?:-[uU]|--user(?:name)?){_NEXT}[\w@.-]++{_NEXT}-[pP]{_NEXT}"
        rf"{_MORE_THAN_A_WORD}{_ARGUMENT}",
    ),
    (
        (" -u ", "http -a ", "--user"),
        r"(?: -u|http -a| --user)[ =][\"']?[A-Za-z][\w@.-]{0,64}+:"
        rf"(?=\S{{6}}){_MORE_THAN_A_WORD}{_ARGUMENT}",
    ),
    # Commands that manage accounts take the password after the user's name. In htpasswd's
    # batch mode (-b), a file comes first unless the result is printed (-n).
    (
        ("passwd",),
        rf"\wpasswd(?={_HAS_OPTION}b)(?:(?={_HAS_OPTION}n){_OPTIONS}|{_OPTIONS}{_NEXT}{_OPERAND})"
        rf"{_NEXT}{_OPERAND}{_NEXT}{_ARGUMENT}",
    ),
    (
        ("net user", "_user", "_password"),
        rf"(?:\bnet user|ctl{_NEXT}(?:(?:add|authenticate)_user|change_password)){_NEXT}{_OPERAND}"
        rf"{_NEXT}(?![/*]){_ARGUMENT}",
    ),
    (("/user:",), rf"[ \"']/(?i:user):{_OPERAND}{_NEXT}(?![/*|&>]|\d>){_ARGUMENT}"),
    (("/user:",), rf"\\{_OPERAND}{_NEXT}(?![/*]){_ARGUMENT}{_NEXT}/(?i:user):"),
    (("openssl",), rf"\bopenssl(?: passwd{_OPTIONS}|{_SAME_COMMAND}-[kK]){_NEXT}{_ARGUMENT}"),
    # The command that logs in to Redis or SMTP, perhaps with a user or a mechanism.
    (
        ("auth ", "auth'", 'auth"'),
        rf"(?<![\w-])AUTH(?:{_NEXT}(?:default|PLAIN|LOGIN))?{_NEXT}(?:(?<=[\"'])"
        rf"|(?:[a-z]++ )?(?:{_MORE_THAN_A_WORD}(?=\S{{6}})|(?={_BASE64}{{8,}}+=)))"
        rf"(?![A-Z]++\b){_ARGUMENT}",
    ),
    # A line of .pgpass: host, port, database, user, password.
    (
        ("432:", ":543", ":*:", "pgpass"),
        r"(?<![\w./:-])(?![\w.-]{1,200}?\.(?:[ch](?:c|pp)?|py|go|rs|[jt]s|java):)(?:[\w.-]++|\*)"
        r""":(?:\d{4,5}|\*)(?::(?:[A-Za-z_][\w.@-]*+|\*)){2}:([^\s"':][^\s"']*+)""",
    ),
    (("ldap",), rf"\bldap[a-z]++{_SAME_COMMAND}-w{_NEXT}{_ARGUMENT}"),
    (("redis-cli",), rf"\bredis-cli{_SAME_COMMAND}-a{_NEXT}{_ARGUMENT}"),
    (
        ("zip ", "sqlcmd", "security import"),
        rf"\b(?:(?:un)?zip|sqlcmd|security import){_SAME_COMMAND}-P{_NEXT}{_ARGUMENT}",
    ),
    (("nuget", "codecov"), rf"\b(?:nuget push|codecov){_SAME_COMMAND}-[kt]{_NEXT}{_ARGUMENT}"),
    (("signtool",), rf"\bsigntool{_SAME_COMMAND}/p{_NEXT}{_ARGUMENT}"),
    (("ssh-keygen",), rf"\bssh-keygen{_SAME_COMMAND}-[NP] [\"']?{_ARGUMENT}"),
    (("SecureString",), rf"\bConvertTo-SecureString(?: -String)?{_NEXT}{_ARGUMENT}"),
    (("gh secret",), rf"\bgh secret set{_SAME_COMMAND}(?:-b|--body){_NEXT}{_ARGUMENT}"),
    # A user and a password in one argument, or in a line of .netrc.
    (("smb", "lftp"), rf"\b(?:smb[a-z]++|lftp){_SAME_COMMAND}-[uU] [\w.@\\/-]++[%,]{_ARGUMENT}"),
    (("sqlplus",), r"\bsqlplus(?: -\w++){0,3} \w++/([^\s@]++)"),
    (("machine ",), r"\bmachine \S{1,200}+\s++login \S{1,200}+\s++password (\S++)"),
    (
        ("-stdin", "-with-token", "chpasswd", "sudo -S"),
        rf"""\becho ["']?{_ARGUMENT}["']? ?\|[^\n|]{{0,200}}(?:-stdin|-with-t|chpasswd|sudo -S)""",
    ),
    (
        ("<<<",),
        rf"""(?:-stdin|-with-t|chpasswd|sudo -S)[^\n|<]{{0,200}}+<<< ?["']?{_ARGUMENT}""",
    ),
    # A user and a password, as HTTP and database clients take them.
    (
        ("auth", "credential", "login(", "getconnection("),
        r"""(?i)(?:(?:auth(?:entication)?|credentials?|login)(?: ?= ?)?\("""
        r"""|getConnection\([^,\n]{1,200}+, ?)["'][^"'\n]{0,100}+["'], ?["']([^"'\n]++)""",
    ),
    (("secret",), r"""\bSecret(?:Str(?:ing)?|Bytes)\(b?["'](?!\*)([^"'\n]++)"""),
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
        rf"(?:{_USER}|:thin:\w{{1,64}}+/)(?![/:\\])"
        r"""([^\s"']{1,100})@(?:tcp\(|//|(?!sha\d)[a-z][\w.-]{0,100}+:\d|\d++(?:\.\d++){3})""",
    ),
    (
        ("@",),
        rf"""{_USER}{_MORE_THAN_A_WORD}([^\s"'@]{{6,100}}+)@[a-z][\w-]*+\.[a-z]""",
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
    """The span of each secret in a known place, trying only the patterns for these `hints`."""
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
    """The spans of the secrets in a URL's path: a webhook's ids, and any random string."""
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
