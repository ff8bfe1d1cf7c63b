"""What each kind of line says. The lines are written to each tool's wording."""

import re

import pytest

from router.parse import ranks, wrappers
from router.parse.ranks import Rank, rank_lines
from router.parse.wrappers import is_wrapper, points_elsewhere
from tests.logs.reading import alternatives

WRAPPERS = """\
Testsuite failed
Script phpunit handling the test event returned with error code 1
command (/src/web) pnpm run lint exited (1)
Process completed with exit code 1.
Bash exited with code '1'.
shop-tests-1 exited with code 137
error: Recipe `gen` failed on line 4 with exit code 127
Error: failed to run the generator: exit status 1
subprocess.CalledProcessError: Command '['make', 'all']' returned non-zero exit status 2.
RuntimeError: Command docker exec -t 1a2b /exec failed with exit code 1
The command "./ci.sh" failed and exited with 1 during .
Error: Command failed: git push --tags
ERROR conda.cli.main_run:execute(125): `conda run pytest -q` failed. (See above for error)
[OSDC] Step script exited with an error
Executing the custom container implementation failed. Please contact your administrator.
Attempt 1 failed. Reason: Child_process exited with error code 1
Final attempt failed. Child_process exited with error code 1
Build step 'Execute shell' marked build as failure
Your build has been stopped.
Done. Your build exited with 1.
Finished: FAILURE
ERROR: Job failed
The command "eval ./ci.sh" failed 3 times.
E: Sub-process /usr/bin/dpkg returned an error code (1)
Errors were encountered while processing:
make[2]: *** [Makefile:9: gen] Error 1
make: *** Waiting for unfinished jobs....
make: Target 'all' not remade because of errors.
ninja: build stopped: subcommand failed.
FAILED: [code=1] ops/CMakeFiles/ops.dir/add.cpp.o
collect2: error: ld returned 1 exit status
-- Configuring incomplete, errors occurred!
error: subprocess-exited-with-error
ERROR: Failed building wheel for tillkit
Failed to build tillkit
\u00d7 Getting requirements to build wheel did not run successfully.
note: This error originates from a subprocess, and is likely not a problem with pip.
error: subprocess `cc` did not complete successfully
error: could not compile `shop` (lib) due to 2 previous errors; 1 warning
error: aborting due to previous error
tar: Error is not recoverable: exiting now
tar: Child returned status 2, a fatal error
[ERROR] The build could not read 1 project -> [Help 1]
[ERROR] The project org.shop:cart:1 (/src/pom.xml) has 1 error
An unknown compilation problem occurred
Failed executing goal 'verify'
Execution failed for task ':cart:compileJava'.
Process 'command '/usr/bin/node'' finished with non-zero exit value 1
There was an exception while running this step, and some tasks have failed
1 error generated.
\u2716 3 problems (1 error, 2 warnings)
Found 2 errors in 2 files (checked 9 source files)
Tests: 1 failed, 2 skipped, 3 passed, 6 total
Linting failed at 04:05 after 2 warnings
lint: commands failed
lint: FAIL code 1 (0.52=setup[0.04]+cmd[0.48] seconds)
evaluation failed :( (0.91 seconds)
npm ERR! Test failed.  See above for more details.
Test failure.
[INFO] BUILD FAILURE
2 failing
There were 2 failures:
There are test failures.
Tests: 20, Assertions: 40, Failures: 1.
test_ops 1/2 failed! Received signal: SIGSEGV
No stepcurrent file found. Either pytest didn't get to run or the file got deleted
Errors while running CTest
Asser...
Unexpected exception when running unittest.case:
An error occurred when running the 'FoldPass' pass after the following passes: []
Caused by sample input at index 3: SampleInput(input=Tensor[size=(2,)])
Process 0 exited with error code 10 and exception:
ExceptionGroup: the shards (2 sub-exceptions)
ImportError while importing test module '/src/test_cart.py'.
Failed to import test module: test_cart
collection failure
""".splitlines()
SPECIFIC = """\
RuntimeError: Command buffer allocation failed
expected 0 errors, got 3 errors
Error: 3 rows, 4 columns
Error: could not load shop.yaml: exit status 1
The till may exit 2
Process group initialization failed
method->execute() failed with error 0x12
cuDNN call failed with error code 3
sh: 1: spvgen: command not found
error: unknown target 'ship'
Build failed (No space left on device)
Task failed: "out of memory"
Process 0 terminated or timed out after 300 seconds
assert 'error' == 'failed'
FAILED: the total differs
""".splitlines()
NOISE = """\
from /src/till.rb:3:in `open'
#0 /src/Till.php(3): open()
| ^^^ help: remove this
-----------------
[INFO] ----------
===== 3 items =====
1a2b3c4d1a2b3c4d1a2b3c4d1a2b3c4d1a2b3c4d1a2b3c4d1a2b3c4d1a2b3c4d
+ grep error build.log
$ ./check_errors.sh
[command]/usr/bin/git config --unset error
##[warning]Failed to restore the cache
::group::Errors
travis_fold:end:script
[Pipeline] error
Cleaning up orphan processes
Terminate orphan process: pid (7) (java)
Node.js v20.1.0
Traceback (most recent call last):
  File "errors.py", line 2, in fail
    raise Error("no")
  throw new Error("no");
    at org.shop.Cart.fail(Native Method)
    ... 12 more
frame #0: c10::Error::Error(std::string) + 0x57
#3 0x4f5a in fail(int)
   12 | throw Error("invalid");
[ 45%] Building CXX object error.cpp.o
Progress (1): 1.2/1.8 MB
[INFO] Downloading from central: https://files.example/error_prone.jar
make[1]: Leaving directory '/src'
> shop@1.0.0 build
yarn run v1.22.22
npm notice New minor version of npm available!
real\t0m1.2s
[INFO] Total time: 6.5 s
Cache errors                          0
Cache location                  Local disk
Version (client)                0.8.1
Max cache size                  10 GiB
Use direct/preprocessor mode?   yes
ERROR: pip's dependency resolver does not currently take into account all the packages
sudo: unable to resolve host big-7: Name or service not known
debconf: unable to initialize frontend: Dialog
Failed to upload the test statistics
""".splitlines()
ERRORS = """\
till.rb:3:in `require': cannot load such file -- coins (LoadError)
\u2502 Error: Unsupported argument
[\u2716] https://shop.example/gone
shop.TillError: the till is shut
java.lang.NullPointerException
Exception in thread "main" shop.Shut
  what():  the till is shut
libc++abi: terminating due to uncaught exception of type shop::Shut
thread 'main' panicked at src/main.rs:2:5:
fatal: not a git repository
2026-02-03 04:05:06 CRITICAL the till is shut
error Couldn't find package "tillkit"
::error::The till is shut
E: Unable to locate package tillkit
F0203 04:05:06.789 till.cc:9] shut
REGRESSION: the benchmark is 9% slower
sdk.bin: FAILED
not ok 3 - closes the till
\u2717 closes the till
build.xml:19: taskdef class Till is nowhere
run: till.c:9: main: Assertion `open' failed.
Check failed: open
==7==AddressSanitizer: heap-use-after-free
make: *** No targets specified and no makefile found.  Stop.
curl: (60) SSL certificate has expired
cp: cannot stat 'cart': No such file or directory
""".splitlines()
COMPLAINTS = """\
Bad credentials
====== no tests ran in 0.01s ======
     | The term 'pack' is not recognized as a name of a cmdlet
The upload ended in an error yesterday
Signing failed for the bundle
The loader hit a fatal condition
A bus fault stopped the board
Cannot open the till
Unable to open the till
The till won't open
The till does not open
Label not found
No matching label
Access denied for the till
Connection refused by the till
The label was rejected by the bot
403 Forbidden
401 Unauthorized
The label is missing
Label undefined in the index
Variable TILL unbound here
2 unresolved links
The following packages have unmet dependencies
Invalid label
Illegal label
Malformed label
Unknown label
Unexpected label
Unrecognized label
Unsupported label
Broken link to the till
Checksum mismatch
Incompatible labels
The label conflicts with another
Files a and b differ
The lock file looks outdated
The lock file is out of date
The benchmark regressed
The binary exceeds 50 kB
Too many labels
The till timed out
The title must start with a verb
You have 3 Checkstyle violations.
3 high severity vulnerabilities
""".splitlines()
ORDINARY = """\
Undefined: 0
Successfully installed error-ex-1.0 missing-0.4
Compiling thiserror v1.0.1
Copying src/errors.c
\u2713 reports an error: when the till is shut
handles a missing label ... ok
Checked 9 files with no errors
Pages checked: 3, failures: 0
Connection failed, retrying in 3 seconds
ok 3 - rejects an invalid label
PASS handles a missing label
test_missing label PASSED [ 50%]
Validated without errors
Audited 9 packages: no vulnerabilities
The lock is missing, will retry
The lock is missing; waiting before retry
Ignoring the invalid label
make: [Makefile:3: clean] Missing file (ignored)
info fsevents: The platform is incompatible with this module.
DEBUG the label is missing
Skipping unsupported node aten_erf_default
[INFO] Error stacktraces are turned on.
cart.c:3:1: note: cannot convert the argument
""".splitlines()
ADVICE = """\
Please sign your commits
Try running with --verbose
Run ./format.sh to fix
Use --force to overwrite
Make sure the till is open
If you changed the schema, regenerate it
You can resume the build with the command
You may need to log in
You might be missing a header
You need a label
You should pin the version
After correcting the problems, build again
To fix this, loosen the versions
""".splitlines()
POINTERS = """\
For further information visit the manual of errors
To see the full stack trace of the errors, re-run Maven with the -e switch.
Learn more about failed builds in the manual
Read more about invalid labels in the manual
See /home/ci/report.txt for the missing packages
info Visit the manual for documentation about this failed command.
Consult the following stack trace for the invalid value.
note: the label cannot be empty
help: remove the invalid import
Tip: missing labels can be added later
usage: till [--fail] FILE
npm error errno ENOENT
npm error syscall open
npm error path /src/web
npm error workspace shop@1.0.0
npm error location /src/web
npm error command sh -c node build.js
npm error signal SIGTERM
""".splitlines()
OTHERS = [
    ("npm WARN deprecated left-pad: failed to keep up", Rank.WARNING),
    ("cart.c:3:1: warning: unused variable 'error'", Rank.WARNING),
    ("cart.py:3: DeprecationWarning: invalid escape", Rank.WARNING),
    ("error: this warning: is denied", Rank.ERROR),
    ("[ERROR] Re-run Maven using the -X switch to enable full debug logging.", Rank.ADVICE),
    ("The schema changed. Please run ./generate.sh", Rank.ADVICE),
    ("##[error]Please add a label.", Rank.ERROR),
    ("[ERROR] [Help 1] http://docs.example/MojoFailureException", Rank.WRAPPER),
    ("For more information about this error, try `rustc --explain E0425`.", Rank.WRAPPER),
    ("hint: Updates were rejected because the remote has moved", Rank.WRAPPER),
    ("npm error A complete log of this run can be found in: /home/ci/a.log", Rank.WRAPPER),
    ("npm error code ERESOLVE", Rank.WRAPPER),
    ("run.sh: line 4:  77 Killed   ./run", Rank.SIGNAL),
    ("Segmentation fault", Rank.SIGNAL),
    ("Floating point exception (core dumped)", Rank.SIGNAL),
    ("run.sh: line 4:  77 Bus error   ./run", Rank.SIGNAL),
    ("Illegal instruction", Rank.SIGNAL),
    ("Abort trap: Aborted", Rank.SIGNAL),
    ("W0203 04:05:06.789 till.cc:9] cannot open", Rank.WARNING),
    ("kernel 'aten::erf.out' not found", Rank.OPERATOR),
]


def rank(line):
    return next((ranked.rank for ranked in rank_lines([line])), None)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (NOISE, None),
        (ERRORS, Rank.ERROR),
        (COMPLAINTS, Rank.COMPLAINT),
        (ORDINARY, Rank.ORDINARY),
        (ADVICE, Rank.ADVICE),
        (POINTERS, Rank.WRAPPER),
        *(([line], expected) for line, expected in OTHERS),
    ],
)
def test_a_line_has_its_rank(lines, expected):
    assert {line: rank(line) for line in lines if rank(line) is not expected} == {}


def test_a_wrapper_says_nothing_of_its_own():
    assert [line for line in WRAPPERS if not is_wrapper(line)] == []
    assert list(filter(is_wrapper, SPECIFIC)) == []


def test_an_error_may_leave_its_reason_to_earlier_output():
    assert points_elsewhere("Engine start failed. See root cause above.")
    assert points_elsewhere("Compilation failed; see the compiler error output for details.")
    assert points_elsewhere("PassManager::run failed")
    assert not points_elsewhere("The price is above the limit")


def test_each_general_word_is_in_some_wrapper():
    used = set(re.findall(r"[\w-]+", " ".join(WRAPPERS).lower()))
    assert (wrappers.FAILURE_WORDS | wrappers.SUBJECTS | wrappers.FILLER_WORDS) - used == set()


@pytest.mark.parametrize(
    ("patterns", "lines"),
    [
        (wrappers.SHAPES + wrappers.NEGATIONS, [line.lower() for line in WRAPPERS]),
        (ranks.NOISE, [line.strip() for line in NOISE]),
        (ranks.ERROR_FORMS, ERRORS),
        (ranks.COMPLAINTS, [line.lower() for line in COMPLAINTS]),
    ],
)
def test_each_pattern_has_a_line(patterns, lines):
    unused = [one for one in alternatives(patterns) if not any(re.search(one, x) for x in lines)]
    assert unused == []
