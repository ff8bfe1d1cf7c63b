"""Lines that say that something failed, but not what."""

from router.model.patterns import rx

# Each is matched at the start of a line, after any exception type or "error:".
_WRAPPERS = (
    # CI runners
    r"process completed with exit code",
    r"\[osdc\] step script exited",
    r"executing the custom container implementation failed",
    r"(?:final attempt|attempt \d+) failed\. (?:reason: )?child_process exited",
    r"job failed: (?:command terminated with )?exit (?:code|status)",
    r"finished: failure",
    r"failed to run (?:script )?step",
    # Whatever ran a command
    r"(?:the )?(?:command|process|script|subprocess)\b.{0,3000}?"
    r"(?:(?:failed|exited|terminated) with (?:non-zero )?(?:exit |error )?(?:code|status|\d)"
    r"|returned (?:a )?(?:non-zero|exit code)|did not complete successfully|failed\.?$)",
    r"(?:got |exited with (?:code )?)?exit (?:code|status):? -?\d+(?:, retrying.*|\.)?$",
    r"`?conda run .{0,3000}failed\.",
    r"failed to (?:solve|build): (?:failed to solve: )?process ",
    # Build tools
    r"g?make(?:\[\d+\])?: \*\*\* (?:\[.{0,1000}\] error \d|waiting for)",
    r"g?make(?:\[\d+\])?: target .{0,300} not remade",
    r"ninja: build stopped",
    r"failed: (?:\[code=\d+\] )?\S+\.(?:o|obj|so|a|dll|exe)\b",
    r"(?:\S{1,200}: (?:error: )?)?(?:ld returned \d+ exit status|linker command failed)",
    r"-- configuring incomplete",
    r"(?:subprocess-exited-with-error|metadata-generation-failed|failed-wheel-build)",
    r"failed (?:building (?:wheel|editable) for|to build )",
    r"could not build wheels for",
    r"\W{0,2}.{0,100} did not run successfully",
    r"note: this error originates from a subprocess",
    r"(?:\*\* )?(?:build|tests?|lint(?:ing)?) fail(?:ed|ure)(?: \*\*| in .{0,20}|[.!])?$",
    r"npm (?:err!|error) (?:code |errno |exit status|test failed|a complete log|lifecycle)",
    # Test runners
    r"(?:some |\d+ )?tests? (?:failed|failures?)[.!]?$",
    r"\S{1,200}(?: \d+/\d+)? failed!(?: received signal: \w+)?$",
    r"no stepcurrent file found",
    r"errors while running ctest",
    r"(?:unknown )?(?:failed|failure|error)[.!]?$",
    # A summary cut to the width of a terminal, before it said anything
    r".{0,20}\.\.\.$",
    # Exceptions that only carry another
    r"unexpected exception when running",
    r"an error occurred when running the .{0,200} pass",
    r"caused by (?:sample|reference|error) input",
    r"process \d+ (?:exited with error code \d+ and exception|terminated with the following)",
    r".{0,200}\(\d+ sub-exceptions?\)$",
    r"importerror while (?:importing test module|loading conftest)",
    r"failed to import test module",
    r"collection failure$",
)
_WRAPPER_TYPES = ("CalledProcessError", "ChildFailedError", "SystemExit")


def is_wrapper(message: str | None, error_type: str | None = None) -> bool:
    """Whether an error could stand for any failure."""
    if error_type and error_type.endswith(_WRAPPER_TYPES):
        return True
    if not message:
        return error_type in (None, "AssertionError", "Exception", "RuntimeError", "Failed")
    return bool(rx(_PATTERN).match(message.lstrip().partition("\n")[0].rstrip().lower()))


_PATTERN = r"(?:[\w.]{0,80}(?:error|exception): )?(?:" + "|".join(_WRAPPERS) + ")"
