"""One failed check of Catch2."""

from collections.abc import Sequence

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.finding import Error
from router.parse.traces import gist

FAILED = "FAILED:"

_MESSAGE = r"(?:explicitly |due to .*?)?with messages?:$|due to a fatal error condition:$"
# A macro that wraps a call, as HIP_CHECK does, fails with the same expression whatever went wrong.
_CONSTANT = r"\w++\( (?:false|0) \)$|\{Unknown expression"


def catch2_error(lines: Sequence[str], frames: tuple[Place, ...]) -> Error:
    """The error in the lines after "FAILED:". A message goes before an unhelpful expression."""
    said = [line.strip() for line in lines if line.strip()]
    at = next((at for at, line in enumerate(said) if rx(_MESSAGE).match(line)), None)
    is_constant = said and rx(_CONSTANT).match(said[0])
    if at is not None and (is_constant or not said[at].startswith("with")):
        said = said[at + 1 :] + said[:at]
    elif is_constant:
        # A report has no line that introduces the message.
        said = said[1:] + said[:1]
    return Error(gist(said), frames=frames)
