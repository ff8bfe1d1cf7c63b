"""What keeps the server from starting, and what is off until it is configured."""

import sqlite3
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from router.model.errors import RouterError
from router.server.database import Database
from router.server.logs import scrub
from router.server.settings import Timings, read_settings
from tests.server.harness import ARM_ON_GITHUB, RULES, eventually, slack_request
from tests.server.postgres import PASSWORD


def refusal(server):
    assert server.exit_status() == 2
    assert "Traceback" not in server.output
    assert "internal error" not in server.output
    return server.output


@pytest.mark.parametrize("variable", ["GITHUB_WEBHOOK_SECRET", "GITHUB_TOKEN"])
@pytest.mark.slow
def test_it_refuses_to_start_without(process, variable):
    assert variable in refusal(process.spawn(timings=None, **{variable: " "}))
    assert not list(process.folder.glob("*.db*"))


def test_a_missing_extra_is_named(process):
    program = "import sys; sys.modules['dbos'] = None; from router.cli import main; main()"
    command = [sys.executable, "-c", program, "serve"]
    done = subprocess.run(command, env=process.environment(), capture_output=True, text=True)
    assert done.returncode == 2
    assert "[server] extra" in done.stderr


@pytest.mark.parametrize("seconds", ["-1", "nan"])
@pytest.mark.slow
def test_a_senseless_group_wait_is_refused(process, seconds):
    assert "--group-wait takes" in refusal(process.spawn(timings=None, group_wait=seconds))


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("router.db", "not a database address"),
        ("postgresql://user:secret@host:port/name", "not a database address"),
        ("postgresql://user:at@secret@127.0.0.1/name", "%40"),
        ("mysql://user:secret@127.0.0.1/name", "not supported"),
        ("sqlite://", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:///no/such/folder/router.db", "a folder that this user can write to"),
    ],
)
def test_a_bad_database_address_is_explained(address, advice):
    with pytest.raises(RouterError, match=advice) as raised:
        Database(address)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "address", ["postgresql://u:p%2Fword@db/name", "postgresql://db/name?password=p%2Fword&a=b"]
)
def test_the_database_password_is_scrubbed(monkeypatch, address):
    monkeypatch.setenv("DATABASE_URL", address)
    assert scrub("tried p/word,\nthen p%2Fword") == "tried ***, then ***"


def test_an_sqlite_that_is_too_old_is_refused_before_a_file_is_made(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(RouterError, match=r"needs 3\.35 or later.*PostgreSQL"):
        Database(f"sqlite:///{tmp_path}/router.db")
    assert not list(tmp_path.iterdir())


def test_slack_repositories_are_whole_names_in_any_case():
    def read(listed):
        environment = {"GITHUB_WEBHOOK_SECRET": "x", "SLACK_REPOSITORIES": listed}
        return read_settings(environment, 0, Timings()).slack_repositories

    assert read(" Example/One,example/two\nexample/three, ") == {
        f"example/{name}" for name in ("one", "two", "three")
    }
    with pytest.raises(RouterError, match="'example/\\*', which is not OWNER/NAME"):
        read("example/*")


def test_a_database_that_is_down_is_named_without_its_password(cluster, postgres):
    postgres.crash()
    output = refusal(cluster.spawn())
    assert "Check DATABASE_URL" in output
    assert PASSWORD not in output


@pytest.mark.slow
def test_a_file_that_is_no_database_is_left_alone(process):
    (process.folder / "router.db").write_text("Notes that somebody needs.\n" * 100)
    assert "not a database" in refusal(process.spawn())
    assert (process.folder / "router.db").read_text() == "Notes that somebody needs.\n" * 100


@pytest.mark.slow
def test_a_database_of_a_newer_release_is_refused(either_process):
    either_process.sql("CREATE TABLE router_installation (schema_version INTEGER, renamed TEXT)")
    either_process.sql("INSERT INTO router_installation VALUES (999, '')")
    assert "newer owner-router (schema 999" in refusal(either_process.spawn())


@pytest.mark.slow
def test_a_port_or_an_sqlite_file_in_use_is_refused(process):
    port = urlsplit(process.serve().url).port
    same_port, same_file = process.spawn(f"--port={port}"), process.spawn()
    assert "Choose another --host or --port" in refusal(same_port)
    assert "another server is using this database" in refusal(same_file)


@pytest.mark.slow
def test_the_least_configuration_gives_a_dry_run_with_no_private_routes(process):
    unset = dict.fromkeys(["DATABASE_URL", "STATUS_TOKEN", "SLACK_SIGNING_SECRET"])
    server = process.serve(timings=None, send=False, **unset)
    server.deliver(process.red_pr()[1].event())
    (entry,) = eventually(lambda: server.logged("reconciled"))
    assert (entry["github"], entry["dry_run"]) == (["arm"], True)
    assert {request.method for request in process.github.requests} == {"GET"}
    assert not process.arm.messages
    assert (process.folder / "owner-router.db").exists()
    assert [server.get(path).status_code for path in ("/", "/metrics")] == [404, 404]
    assert server.post("/webhook/slack", *slack_request({}, secret="")).status_code == 404
    assert server.stop() == 0


@pytest.mark.slow
def test_an_owners_file_stands_in_and_slack_has_no_buttons_without_its_secret(process):
    (process.folder / "rules.yaml").write_text(RULES)
    server = process.serve("--owners=rules.yaml", SLACK_SIGNING_SECRET=None)
    pr, run = process.red_pr(process.new_repo("example/bare", rules=None))
    server.deliver(run.event())
    process.settle()
    assert pr.notified == [ARM_ON_GITHUB]
    assert "actions" not in [block["type"] for block in process.arm.messages[0].blocks]
