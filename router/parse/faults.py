"""Errors that are not the code's: the runner, the network, a checkout, docker, the clock.

Each table maps a phrase, in lower case, to a pattern for the words that must stand around it,
with `{}` for the phrase. tests/logs/test_faults.py has a tool's line and a near miss for each.
"""

from collections.abc import Iterator, Sequence
from re import escape

from router.model.failure import Kind
from router.model.patterns import phrases_in, rx
from router.parse.finding import Error
from router.parse.python_errors import CHAINED, python_error

# The phrase ends its clause, unlike in "no route to host node 3".
_ENDS = r"{}(?![\w-]| (?!(?:after|and|at|during|while|when|for url)\b)[a-z])"
# The phrase opens its clause.
_OPENS = r"(?<![a-z] ){}"
_ALONE = rf"(?<![a-z] ){_ENDS}"
# The line names a machine or an HTTP status too, unlike "failed to fetch attribute weight".
_PEER = (
    r"(?:https?://|\b(?:port|http|status(?: code)?)[ :=]{1,2}\d|\d\.\d++\.\d++\.\d"
    r"|\.(?:com|org|net|io|co|dev)(?![\w.])|[a-z]\.[a-z]++:(?:80|443)\b)"
)
# A 404 is most likely a wrong address in the change.
_REMOTE = rf"\A(?!.*\b404\b)(?=.*?{_PEER}).*?{{}}"
# The reason of an HTTP status follows its code, or is all that an action says.
_STATUS = r"(?:\b(?:429|50\d)\b\W{1,4}(?:[a-z ]{1,20}: )?|^(?:##\[error\]|error: )?)" + _ENDS
# Node.js names a failed system call and its errno.
_ERRNO = r"\b(?:read|write|connect|getaddrinfo|code|errno):? '?{}\b"
# Libraries log that they found no GPU and carry on with the CPU, so the line must open as an error.
_FATAL = r"\A(?:##\[|[\w.]{0,100}?)(?:error|exception|fatal)\b(?!.*(?:failed call|\bcpu\b)).*?"

TIMEOUT = {
    "exceeded the maximum execution time": r"(?:job|runner)\b.{0,200}{}",
    "exceeded the maximum time limit": "{} for jobs",
    "timed out after": r"{} \d[\d.]*+ ?(?:(?:m?s|[hm])(?![a-z])|sec|min|milli|hour)",
    "timeout of": r"{} \d++ms hit",
    "command took >": r"{}\d++min",
    "execution took longer than": "job failed: {}",
    "no output has been received": "{} in the last",
    "too long with no output": r"{} \(exceeded",
    "exit code 124": _ENDS,
}
DISK = {
    "no space left on device": _ENDS,
    "not enough space on the disk": _ENDS,
    "disk quota exceeded": _ENDS,
    "input/output error": r"(?:\[errno 5\] |\S: |\(){}(?:: ['\"]|[).]|$| \()",
}
GPU = {
    "nvidia-smi has failed": "{} because",
    "failed to initialize nvml": "{}: ",
    "nvidia-container-cli:": "{} [a-z ]{1,30} error",
    "could not select device driver": "{} .{0,40}with capabilities",
    "failed to detect gpus": "{} on the runner",
    "no devices were found": r"^(?:##\[error\])?{}\.?$",
    "no cuda gpus are available": _ENDS,
    "no hip gpus are available": _ENDS,
    "no xpu devices are available": _ENDS,
    # TensorFlow logs its failed call to cuInit, and carries on with the CPU.
    "-capable device is detected": r"\A(?!.*call to cuinit).*?\bno (?:cuda|rocm){}",
    "found no nvidia driver": "{} on your system",
    "rock module is not loaded": "{}, possibly no gpu",
    "failed to detect any valid gpus": "{} in the current config",
    "uncorrectable ecc error": "{} encountered",
    "unable to determine the device handle": "{} for gpu",
    "has fallen off the bus": "gpu {}",
    "busy or unavailable": r"capable device(?:s are|\(s\) is/are) {}",
    "cuda driver initialization failed": _ALONE,
    "driver version is insufficient": _FATAL + "{} for cuda runtime",
    "driver on your system is too old": "error: the nvidia {}",
    "unsupported display driver": _FATAL + "system has {}",
    "driver not loaded": r"nvml\w*+(?: error)?: {}",
    "amdgpu not found in modules": r"driver not initialized \({}",
    "/dev/kfd": r"unable to open {} read-write: ",
    "0 active drivers": r"error: {} \(",
    "no visible gpu devices": _FATAL + _ENDS,
    "no gpu": _FATAL + r"\b{}s? (?:(?:was|were|is|are) )?(?:found|detected|available)"
    r"(?: on (?:this|the) (?:runner|machine|host|system|node))?[.!]?$",
    "errornodevice": _FATAL + r"\b(?:cuda|hip){}\b",
    "cuda_error_no_device": _FATAL + _ENDS,
    "vk_error_incompatible_driver": _FATAL + _ENDS,
    "platform_not_found_khr": _FATAL + _ENDS,
}
INFRA = {
    # The runner
    "has received a shutdown signal": "runner {}",
    "lost communication with the server": r"runner\b.{0,200}{}",
    "was not acquired by runner": "job {}",
    "runner encountered an error": "hosted {}",
    "failed to initialize container": r"{} \S++$",
    "containers failed to start": "one or more {}",
    "is unhealthy with phase": r"pod \S++ {}",
    "failed to come online": "pod {}",
    "backoff timeout": _ALONE,
    "could not get lock": "{} /var/(?:lib|cache)",
    "file was unable to be removed": "{} error: ",
    # The network
    "could not resolve host": "{}(?::|name )",
    "unable to resolve host": "{} address",
    "temporary failure in name resolution": _ENDS,
    "temporary failure resolving": "{} '",
    "name or service not known": _ENDS,
    "nodename nor servname": "{} provided",
    "getaddrinfo": r"{}(?:\(\))?:? (?:enotfound|failed|thread failed)",
    "network is unreachable": _ALONE,
    "no route to host": _ENDS,
    "connection reset by peer": _ENDS,
    "connection timed out": _ENDS,
    "connection broken": r"['\"]{}: |after {} by '",
    "connection aborted": r"'{}\.'",
    "remote end closed connection": "{} without response",
    "read timed out": _ALONE,
    "read operation timed out": f"the {_ENDS}",
    "i/o timeout": _ALONE,
    "handshake timeout": f"tls {_ENDS}",
    "socket hang up": _ENDS,
    "econnreset": _ERRNO,
    "etimedout": _ERRNO,
    "eai_again": _ERRNO,
    "incompleteread": r"{}\(\d",
    "max retries exceeded": "{} with url",
    "couldn't connect to": _REMOTE,
    "could not connect to": _REMOTE,
    "failed to connect to": _REMOTE,
    "connection failed": "http 000 {}",
    "bad gateway": _STATUS,
    "service unavailable": _STATUS,
    "gateway timeout": _STATUS,
    "gateway time-out": _STATUS,
    "too many requests": _STATUS,
    "internal server error": r"\b500:? {}",
    " server error": r"\b50[0234]{}\b.{0,40} for url",
    "returned error:": r"url {} (?:5\d\d|429)",
    "toomanyrequests": "{}: ",
    "rate limit exceeded": r"(?:\bapi|\b(?:403|429)\b.{0,20}) {}",
    "reduce your request rate": "please {}",
    "failed to download": _REMOTE,
    "unable to download": r"{} (?:artifact\(s\)|.{0,200}https?://)",
    "download has timed out": "' {}",
    # apt's lists name files that its mirror may have dropped, so its 404 counts.
    "failed to fetch": rf"\be: {{}} \w++://|{_REMOTE}",
    "unable to fetch some archives": "e: {}",
    "failed to resolve action": "{} download info",
    "failed to createartifact": "{}: (?:unable|failed) to make request",
    "failed to finalizeartifact": "{}: (?:unable|failed) to make request",
    "request timeout": r"{}: /|\b408\W{1,3}(?:client error: )?{}",
    "server startup failed": "sccache: error: {}",
    "timed out waiting for server": "sccache: error: {}",
    # The checkout
    "unable to access": r"fatal: {} '\w++://",
    "rpc failed": "{}; ",
    "early eof": "fatal: {}",
    "remote end hung up": "fatal: the {}",
    "could not read from remote": "{} repository",
    "couldn't find remote ref": "fatal: {}",
    "not our ref": "{} [0-9a-f]{7}",
    "reference is not a tree": "fatal: {}",
    "clone of": "fatal: {} '",
    "' failed with exit code": r"[/\\']git(?:\.exe)?{}",
    # Docker and credentials
    "error response from daemon": "{}: ",
    "cannot connect to the docker daemon": _OPENS,
    "docker pull failed": "{} with exit code",
    "docker login for": r"{} '\S*+ failed",
    "manifest unknown": _ALONE,
    "error pulling image": "{}(?: configuration|:| ['\"])",
    "imagepullbackoff": _ALONE,
    "credentials could not be loaded": "{}, please check your action",
    "could not assume role": "{} with ",
    "security token included in the request": "{} is (?:expired|invalid)",
}
_PATTERNS = TIMEOUT | DISK | GPU | INFRA
_PHRASES = tuple(_PATTERNS)

# A service on the runner itself is part of the test.
_LOCAL = r"localhost|127\.0\.0\.1|\[::1\]|0\.0\.0\.0|gloo"
# These exceptions and diagnostics are about the program's text, and may quote any words from it.
_ABOUT_CODE = (
    r"\b(?:assertion|attribute|import|key|modulenotfound|name|syntax|type|reference)error\b"
    r"|^assert |\w\.\w{1,5}:\d++(?::\d++)?: (?:error|[a-z]{1,5}\d{3})|\berror ts\d"
)
# An exception as Python, Java, JavaScript, Ruby, C++, Rust and Go print one. A bare "Error:" is
# also how tools open any message.
_EXCEPTION = r"\w(?:error|exception)(?::|\)$)|\bexception: |what\(\): |panicked at |^panic: "
# The types that only a lost connection raises.
_NETWORK_TYPE = (
    r"(?:^|[ .])(?:connect(?:ion)?(?:reset|aborted)?error|(?:connect|read)timeout(?:error)?"
    r"|(?:gai|chunkedencoding|condahttp|ssleof|contenttooshort)error"
    r"|(?:unknownhost|noroutetohost)exception): "
)
# What makes an exception's words the system's: its type, or an error that it quotes.
_FROM_OUTSIDE = (
    r"(?:http(?:status)?|\b(?:url|ssl|proxy|protocol|maxretry|network|client(?:response)?|api"
    r"|fetch|axios|request|download)|timeout|socket|\bconnect(?:ion)?|ratelimit(?:exceeded)?"
    r"|transfer|\bio)(?:error|exception)\b"
    r"|\b(?:urllib3?|requests|http|httpx|aiohttp|socket|botocore|docker|java\.net|org\.gradle)\.\w"
    r"|^(?:\w++\.)*+(?:incompleteread|remotedisconnected|(?:connect|read)timeout):"
    r"|\[(?:errno|winerror) |os error \d|\bos \{ code|http error \d|(?:for|with) url|connectionpool"
    r"|fatal: |curl: \(|dial tcp|from daemon|could not transfer|\be(?:connreset|timedout|notfound)"
    r"|\boserror: .{0,200}https?://"
)
# Git cannot write a file that the commit holds.
_BAD_TREE = ("invalid path", "Filename too long")
# A phrase further into a text is part of a dump.
_READ_CHARS = 4_000


def fault_kind(text: str, *, raised: bool = False) -> Kind | None:
    """INFRA or TIMEOUT, if an error's text tells of one.

    An exception is the code's own unless its type, or an error that it quotes, says otherwise.
    A full disk, a missing GPU and a timeout count in an exception of any type. `raised`: the text
    is known to be an exception, whatever its type is called.
    """
    text = text[:_READ_CHARS].lower().strip()
    said = _phrases_said(text)
    is_lost_connection = _has_network_type(text)
    if not said and not is_lost_connection:
        return None
    if (raised or rx(_EXCEPTION).search(text)) and not rx(_FROM_OUTSIDE).search(text):
        # "Input/output error" is also what code says of a model's inputs and outputs.
        said -= {*INFRA, "input/output error"}
    if said & (DISK.keys() | GPU.keys()):
        return Kind.INFRA
    if (is_lost_connection or said & INFRA.keys()) and not rx(_LOCAL).search(text):
        return Kind.INFRA
    return Kind.TIMEOUT if said & TIMEOUT.keys() else None


def traceback_fault(lines: Sequence[str], error: Error) -> Kind | None:
    """The fault that a Python traceback's error, or an exception that led to it, tells of."""
    kind = fault_kind(_headline(error), raised=True)
    if kind or not any(line.startswith(CHAINED) for line in lines):
        return kind
    causes = list(map(_headline, _causes(lines)))
    # Only one exception of a chain may name the host.
    if rx(_LOCAL).search("\n".join([_headline(error), *causes]).lower()):
        causes = list(filter(is_disk_fault, causes))
    return Kind.INFRA if any(fault_kind(x, raised=True) is Kind.INFRA for x in causes) else None


def is_disk_fault(text: str) -> bool:
    return not _phrases_said(text[:_READ_CHARS].lower().strip()).isdisjoint(DISK)


def is_checkouts_own_fault(text: str) -> bool:
    """Whether a checkout failed because of what the commit holds, which no retry would mend."""
    return any(map(text.__contains__, _BAD_TREE))


def _headline(error: Error) -> str:
    first_line = (error.message or "").partition("\n")[0]
    return f"{error.error_type}: {first_line}"


def _causes(lines: Sequence[str]) -> Iterator[Error]:
    """The exceptions that led to the last one of a chain, newest first."""
    links = [at for at, line in enumerate(lines) if line.startswith(CHAINED)]
    newer = python_error(lines[links[-1] + 1 :])
    for start, link in reversed(list(zip([-1, *links], links, strict=False))):
        older = python_error(lines[start + 1 : link])
        if not newer or not older:
            return
        if "direct cause" not in lines[link] and not _restates(newer, older):
            return
        yield older
        newer = older


def _restates(newer: Error, older: Error) -> bool:
    """Whether a handler raised `newer` to report `older`, and did not just hit a bug of its own."""
    text = _headline(newer).lower()
    if rx(_ABOUT_CODE).search(text):
        return False
    # A handled exception's traceback starts in the function that handles it.
    ends = {(frame.path, frame.function) for frame in (*newer.frames[-1:], *older.frames[:1])}
    return len(ends) == 1 or bool(phrases_in(text, _PHRASES))


def _has_network_type(text: str) -> bool:
    hinted = "error: " in text or "exception: " in text or "timeout: " in text
    return hinted and bool(rx(_NETWORK_TYPE).search(text)) and not rx(_ABOUT_CODE).search(text)


def _phrases_said(text: str) -> set[str]:
    """The phrases that a text in lower case holds as a tool's words, and not as pieces of code."""
    found = [_PHRASES[index] for index in phrases_in(text, _PHRASES)]
    if not found or rx(_ABOUT_CODE).search(text):
        return set()
    return {p for p in found if rx("(?s)" + _PATTERNS[p].replace("{}", escape(p))).search(text)}
