"""Faults of the machine and the clock. The lines are written to each tool's wording."""

import pytest

from router.model.failure import Kind
from router.parse import faults
from router.parse.faults import fault_kind
from tests.logs.reading import EXIT, only, step, traceback

TIMEOUTS = """\
The job running on runner big-7 has exceeded the maximum execution time of 90 minutes.
The job exceeded the maximum time limit for jobs, and has been terminated.
The action 'Build' has timed out after 5 minutes.
Final attempt failed. Timeout of 600000ms hit
Command took >30min, returning 124
ERROR: Job failed: execution took longer than 1h0m0s seconds
No output has been received in the last 10m0s, this potentially indicates a stalled build
Too long with no output (exceeded 10m0s): context deadline exceeded
Process completed with exit code 124.
""".splitlines()
INFRA = """\
tar: sdk/lib.a: Cannot write: No space left on device
There is not enough space on the disk.
cp: error writing 'out/a.bin': Disk quota exceeded
OSError: [Errno 5] Input/output error: '/data/a.bin'
The runner has received a shutdown signal.
The self-hosted runner: big-7 lost communication with the server.
The job was not acquired by Runner of type hosted even after multiple attempts
The hosted runner encountered an error while running your job. (Error Type: Disconnect).
Failed to initialize container postgres:16
One or more containers failed to start.
Pod big-7-workflow is unhealthy with phase status Failed
Error: pod failed to come online with error: Error: Pod is gone
Error: backoff timeout
NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.
Failed to initialize NVML: Driver/library version mismatch
nvidia-container-cli: initialization error: nvml error: driver not loaded
could not select device driver "" with capabilities: [[gpu]]
Error: Failed to detect GPUs on the runner
RuntimeError: No CUDA GPUs are available
RuntimeError: No HIP GPUs are available
RuntimeError: Found no NVIDIA driver on your system.
RuntimeError: CUDA error: uncorrectable ECC error encountered
Unable to determine the device handle for GPU0000:00:1E.0: Unknown Error
NVRM: GPU 0000:00:1e.0: GPU has fallen off the bus.
RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable
RuntimeError: CUDA driver initialization failed, you might not have a CUDA gpu.
E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7
File was unable to be removed Error: EACCES: permission denied, unlink 'out/a.o'
curl: (6) Could not resolve host: files.example
wget: unable to resolve host address 'files.example'
socket.gaierror: [Errno -3] Temporary failure in name resolution
Err:1 http://files.example stable InRelease Temporary failure resolving 'files.example'
socket.gaierror: [Errno -2] Name or service not known
socket.gaierror: [Errno 8] nodename nor servname provided, or not known
Error: getaddrinfo ENOTFOUND files.example
OSError: [Errno 101] Network is unreachable
OSError: [Errno 113] No route to host
ConnectionResetError(104, 'Connection reset by peer')
ssh: connect to host git.example port 22: Connection timed out
ProtocolError: ('Connection broken: 7 bytes more were expected')
ConnectionError: ('Connection aborted.', BadStatusLine(''))
http.client.RemoteDisconnected: Remote end closed connection without response
ReadTimeoutError: HTTPSConnectionPool(host='files.example', port=443): Read timed out.
TimeoutError: The read operation timed out
dial tcp 192.0.2.7:443: i/o timeout
Get "https://images.example/v2/": net/http: TLS handshake timeout
Error: socket hang up
Error: read ECONNRESET
Error: connect ETIMEDOUT 192.0.2.7:443
npm error code EAI_AGAIN
http.client.IncompleteRead: IncompleteRead(7 bytes read, 9 more expected)
HTTPSConnectionPool(host='files.example', port=443): Max retries exceeded with url: /a
OSError: We couldn't connect to 'https://models.example' to load this file
Could not connect to files.example:80 (192.0.2.7).
curl: (7) Failed to connect to files.example port 443
CondaHTTPError: HTTP 520 for url <https://files.example/noarch>
HTTP 000 CONNECTION FAILED for url <https://files.example/noarch>
HTTP Error 502: Bad Gateway
HTTP Error 503: Service Unavailable
HTTP Error 504: Gateway Timeout
received unexpected HTTP status: 504 Gateway Time-out
received unexpected HTTP status: 500 Internal Server Error
HTTP Error 500: Internal Server Error
HTTPError: 500 Server Error for url: https://files.example/a
curl: (22) The requested URL returned error: 502
curl: (22) The requested URL returned error: 429
HTTP Error 429: Too Many Requests
toomanyrequests: You have reached your pull rate limit.
API rate limit exceeded for installation ID 7.
An error occurred (SlowDown) when calling PutObject: Please reduce your request rate.
Failed to download action 'https://files.example/a.tar.gz'.
Unable to download artifact(s): the server closed the stream
Action 'https://files.example/a.tar.gz' download has timed out.
E: Failed to fetch http://files.example/till.deb  Hash Sum mismatch
E: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?
Failed to resolve action download info. Error: Internal Server Error
Failed to CreateArtifact: Unable to make request
Failed to FinalizeArtifact: Unable to make request
Request timeout: /results/ArtifactService/ListArtifacts
sccache: error: Server startup failed: cache storage failed to read
sccache: error: Timed out waiting for server startup.
fatal: unable to access 'https://git.example/shop/': Empty reply from server
error: RPC failed; curl 92 HTTP/2 stream 0 was not closed cleanly
fatal: early EOF
fatal: the remote end hung up unexpectedly
fatal: Could not read from remote repository.
fatal: couldn't find remote ref refs/pull/7/merge
fatal: remote error: upload-pack: not our ref 1a2b3c4
fatal: reference is not a tree: 1a2b3c4
fatal: clone of 'https://git.example/till' into submodule path 'till' failed
The process '/usr/bin/git' failed with exit code 128
The process 'C:\\Git\\bin\\git.exe' failed with exit code 128
docker: Error response from daemon: no such image.
Cannot connect to the Docker daemon at unix:///var/run/docker.sock.
Docker pull failed with exit code 1
Docker login for 'images.example' failed with exit code 1
reading manifest latest in images.example/shop: manifest unknown
error pulling image configuration: unknown blob
container "job" is waiting to start: ImagePullBackOff
Credentials could not be loaded, please check your action inputs
Could not assume role with OIDC: Not authorized
The security token included in the request is expired
""".splitlines()
PHRASES = (*faults.TIMEOUT, *faults.DISK, *faults.INFRA)


def test_each_line_is_a_fault_of_its_kind():
    assert [line for line in TIMEOUTS if fault_kind(line) is not Kind.TIMEOUT] == []
    assert [line for line in INFRA if fault_kind(line) is not Kind.INFRA] == []


def test_each_phrase_has_a_line_that_needs_it():
    held = [[phrase for phrase in PHRASES if phrase in line.lower()] for line in TIMEOUTS + INFRA]
    assert [phrase for phrase in PHRASES if [phrase] not in held] == []


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("net.c:8:3: error: \u2018ETIMEDOUT\u2019 undeclared (first use here)\n", Kind.BUILD),
        ('net.c:8:2: error: #error "failed to connect to the till"\n', Kind.BUILD),
        ("net.c:(.text+0x9): undefined reference to `getaddrinfo'\n", Kind.BUILD),
        ("net.ts(3,1): error TS2304: Cannot find name 'ECONNRESET'.\n", Kind.BUILD),
        ("net.py:3:1: F821 undefined name 'IncompleteRead'\n", Kind.LINT),
        ("error: unknown constant `ETIMEDOUT`\n", Kind.ERROR),
        ("error: ON_ECONNRESET_RETRY is not set\n", Kind.ERROR),
        (traceback("ValueError: 3 items hit the price limit"), Kind.ERROR),
        (traceback("AssertionError: 'Service Unavailable' not in the page"), Kind.ERROR),
        (traceback("ImportError: cannot import name IncompleteRead"), Kind.ERROR),
        (traceback("OSError: failed to connect to localhost:8000"), Kind.ERROR),
    ],
)
def test_a_faults_words_inside_code_are_the_codes_error(output, kind):
    assert only(step(output + EXIT)).kind is kind


@pytest.mark.parametrize(
    "error",
    ["error: invalid path 'docs/a: b.md'", "error: unable to create file a/b: Filename too long"],
)
def test_a_checkout_that_fails_on_the_commits_own_file_is_no_fault_of_the_runner(error):
    found = only(f"##[error]{error}\n##[error]The process 'git.exe' failed with exit code 128\n")
    assert (found.kind, found.message) == (Kind.ERROR, error)


def test_a_full_disk_explains_whatever_fails_later_in_its_step():
    full = "bash: line 9: cart.xml: No space left on device\n"
    later = "working\n" * 2000 + "error: cart.xml has no root\n" + EXIT
    found = only(step(full + later))
    assert (found.kind, found.message) == (Kind.INFRA, full.strip())
    assert only(step(full) + step(later)).kind is Kind.ERROR
