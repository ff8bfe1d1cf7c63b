"""How much of an input is read and kept."""

# Logs. Passing one of these is reported as a problem.
LINE_BYTES = 16 << 20
FAILURES = 250_000

# What is kept of one failure. Longer text is cut, with an ellipsis to show it.
MESSAGE_CHARS = 2_000
TEST_ID_CHARS = 1_000
FRAMES = 100
OPERATORS = 50
EXCERPT_LINES = 8
EXCERPT_LINE_CHARS = 200

# How far the reader of a log looks around a hit.
LINE_HEAD_BYTES = 12_000
LINE_TAIL_BYTES = 4_000
BLOCK_LINES = 4_000
LOOK_BACK_BYTES = 4 << 20
CONTEXT_CHARS = 100_000
# The end of a failed step is searched for its error. After so many steps, a shorter end is.
STEP_LINES = 1_000
STEPS_SEARCHED_IN_FULL = 200
LATER_STEP_LINES = 12

# Archives, with all that is nested in them. Passing one of these is reported as a problem.
UNPACKED_BYTES = 2 << 30
ARCHIVE_ENTRIES = 100_000
ARCHIVE_NESTING = 5

# One JUnit report. Passing one of these is reported as a problem.
REPORT_CHARS = 512 << 20
REPORT_CASES = 1_000_000
# Tags and references: "<" and "&".
REPORT_MARKUP = 5_000_000
# Failed attempts, and the lines of their text and output.
REPORT_FAILURES = 150_000
REPORT_FAILURE_LINES = 3_000_000
# Failed cases that are whole programs, whose output is read like a log.
REPORT_PROGRAMS = 10_000
REPORT_DEPTH = 256
# The text of one failure, or one tag.
REPORT_TEXT_CHARS = 1_000_000
