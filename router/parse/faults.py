"""Errors that are not the code's: the runner, the network, a checkout, docker, the clock."""

from re import escape

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse.search import phrases_in

# Phrases, in lower case. tests/logs/test_faults.py has a line of some tool for each.
TIMEOUT = (
    "exceeded the maximum execution time",
    "exceeded the maximum time limit",
    "timed out after",
    "ms hit",
    "command took >",
    "execution took longer than",
    "no output has been received",
    "too long with no output",
    "exit code 124",
)
DISK = (
    "no space left on device",
    "not enough space on the disk",
    "disk quota exceeded",
    "input/output error",
)
INFRA = (
    # The runner
    "runner has received a shutdown signal",
    "lost communication with the server",
    "was not acquired by runner",
    "the hosted runner encountered an error",
    "failed to initialize container",
    "one or more containers failed to start",
    "is unhealthy with phase",
    "failed to come online",
    "backoff timeout",
    # Its drivers
    "nvidia-smi has failed",
    "failed to initialize nvml",
    "nvidia-container-cli:",
    "could not select device driver",
    "failed to detect gpus on the runner",
    "no cuda gpus are available",
    "no hip gpus are available",
    "found no nvidia driver",
    "uncorrectable ecc error",
    "unable to determine the device handle",
    "has fallen off the bus",
    "is/are busy or unavailable",
    "cuda driver initialization failed",
    # Its files
    "could not get lock /var/lib",
    "file was unable to be removed",
    # The network
    "could not resolve host",
    "unable to resolve host",
    "temporary failure in name resolution",
    "temporary failure resolving",
    "name or service not known",
    "nodename nor servname",
    "getaddrinfo",
    "network is unreachable",
    "no route to host",
    "connection reset by peer",
    "connection timed out",
    "connection broken",
    "connection aborted",
    "remote end closed connection",
    "read timed out",
    "read operation timed out",
    "i/o timeout",
    "handshake timeout",
    "socket hang up",
    "econnreset",
    "etimedout",
    "eai_again",
    "incompleteread",
    "max retries exceeded with url",
    "couldn't connect to",
    "could not connect to",
    "failed to connect to",
    "condahttperror",
    "http 000 connection failed",
    "bad gateway",
    "service unavailable",
    "gateway timeout",
    "gateway time-out",
    "500 internal server error",
    "500: internal server error",
    "500 server error",
    "returned error: 5",
    "returned error: 429",
    "too many requests",
    "toomanyrequests",
    "rate limit exceeded",
    "reduce your request rate",
    "failed to download",
    "unable to download",
    "download has timed out",
    "failed to fetch",
    "unable to fetch some archives",
    "failed to resolve action download info",
    "failed to createartifact",
    "failed to finalizeartifact",
    "request timeout",
    "sccache: error: server startup failed",
    "sccache: error: timed out",
    # The checkout
    "fatal: unable to access",
    "rpc failed",
    "early eof",
    "remote end hung up",
    "could not read from remote repository",
    "couldn't find remote ref",
    "not our ref",
    "reference is not a tree",
    "fatal: clone of",
    "git' failed with exit code",
    "git.exe' failed with exit code",
    # Docker and credentials
    "error response from daemon",
    "cannot connect to the docker daemon",
    "docker pull failed",
    "docker login for",
    "manifest unknown",
    "error pulling image",
    "imagepullbackoff",
    "credentials could not be loaded",
    "could not assume role",
    "security token included in the request is",
)
_PHRASES = TIMEOUT + DISK + INFRA
# A service on the runner itself is part of the test.
_LOCAL = r"(?i)localhost|127\.0\.0\.1|gloo"
# These exceptions and diagnostics are about the program's text, and may quote any words from it.
_ABOUT_CODE = (
    r"\b(?:assertion|attribute|import|key|modulenotfound|name|syntax|type|reference)error\b"
    r"|^assert |\w\.\w{1,5}:\d++(?::\d++)?: (?:error|[a-z]{1,5}\d{3})|\berror ts\d"
)
# Git cannot write a file that the commit holds.
_BAD_TREE = ("invalid path", "Filename too long")


def fault_kind(text: str) -> Kind | None:
    """INFRA or TIMEOUT, if an error's text tells of one."""
    said = _phrases_said(text)
    if not said:
        return None
    if said.intersection(DISK) or (said.intersection(INFRA) and not rx(_LOCAL).search(text)):
        return Kind.INFRA
    return Kind.TIMEOUT if said.intersection(TIMEOUT) else None


def is_disk_fault(text: str) -> bool:
    return not _phrases_said(text).isdisjoint(DISK)


def is_checkouts_own_fault(text: str) -> bool:
    """Whether a checkout failed because of what the commit holds, which no retry would mend."""
    return any(map(text.__contains__, _BAD_TREE))


def _phrases_said(text: str) -> set[str]:
    """The phrases that are in the text as the words of its author, not as pieces of code."""
    text = text.lower()
    found = [_PHRASES[index] for index in phrases_in(text, _PHRASES)]
    if not found or rx(_ABOUT_CODE).search(text):
        return set()
    return {phrase for phrase in found if rx(_standing_alone(phrase)).search(text)}


def _standing_alone(phrase: str) -> str:
    """A phrase starts a word. A single word must not be quoted, nor be part of a longer name."""
    if " " in phrase:
        return rf"(?<![a-z_]){escape(phrase)}"
    return rf"(?<![\w'\"`\u2018]){escape(phrase)}(?!\w)"
