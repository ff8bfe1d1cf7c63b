"""What `init` takes from CODEOWNERS, the history and the workflows."""

import json
import random
from pathlib import Path

import pytest

from router.attribute import CodeOwners, Ownership
from router.attribute.files import FileList
from router.attribute.who import owner_of
from router.onboarding.draft import Draft, draft_text
from router.onboarding.teams import DraftTeam, TeamFinder
from router.rules import load_rules

FOLDERS = ["backends", "src", "tests", "examples", "ops", "rocm", "io", "a b", "a#b"]
NAMES = ["a.py", "b.py", "x.cmake", "k_rocm.cc", "CMakeLists.txt", "odd*, [1].py"]
PIECES = [*FOLDERS[:7], *NAMES[:5], "*", "**", "**", "*.py", "*.cmake", "*rocm*", "?.py", r"a\ b"]
OWNERS = ["@a", "@A", "@b", "@a @b", "@org/c", "", "@ghost", "d@example.com"]


def random_repository(seed):
    pick = random.Random(seed)
    folders = ["/".join(pick.choices(FOLDERS, k=pick.randint(1, 3))) for _ in range(10)]
    files = {f"{pick.choice(folders)}/{pick.choice(NAMES)}" for _ in range(40)}
    lines = ["* @lead"] * pick.randint(0, 1)
    for _ in range(pick.randint(1, 10)):
        known = pick.choice(sorted(files)).replace(" ", r"\ ").split("/")[: pick.randint(0, 3)]
        body = "/".join([*known, *pick.choices(PIECES, k=pick.randint(not known, 2))])
        lines.append(f"{pick.choice(['', '/'])}{body}{pick.choice(['', '', '/'])} ")
        lines[-1] += pick.choice(OWNERS)
    return files, CodeOwners.parse("\n".join(lines).encode(), "CODEOWNERS")


def test_the_draft_never_changes_an_answer_that_codeowners_gave():
    answers = by_teams = 0
    for seed in range(200):
        files, codeowners = random_repository(seed)
        finder = TeamFinder(FileList(files), codeowners)
        teams, maintainers = finder.teams(), DraftTeam("lead", [], finder.default_owners())
        text = draft_text(Draft(None, teams, maintainers, finder.disowned_file(teams)))
        ownership = Ownership(load_rules(text.encode(), "owners.yaml"), files, codeowners)
        for path in files:
            if line := codeowners.match(path):
                owner = owner_of(path, ownership)
                expected = set(map(str.lower, line.handles))
                assert set(map(str.lower, owner.cc)) == expected, (seed, path)
                answers, by_teams = answers + 1, by_teams + bool(owner.teams)
    # A draft with no teams would pass too.
    assert by_teams > answers / 3


def drafted(folder):
    done = folder.run("init")
    assert done.exit_code == 0
    text = Path("owners.yaml").read_text()
    return load_rules(text.encode(), "owners.yaml").rules, text, done


def test_a_line_that_cuts_across_folders_also_keeps_its_later_files(folder):
    folder.touch("ops/a.py", "ops/x.cmake", "ops/k/rocm.cc", "io/a.py", "io/b/y.cmake")
    folder.write("CODEOWNERS", "/ops @ops\n/io @io\n/ops/**/*rocm* @amd\n*.cmake @build")
    rules, _, _ = drafted(folder)
    assert {name: (team.paths, team.cc) for name, team in rules.teams.items()} == {
        "io": (("io",), ("@io",)),
        "ops": (("ops",), ("@ops",)),
        "cmake": (("io/**/*.cmake", "ops/**/*.cmake"), ("@build",)),
        "rocm": (("ops/**/*rocm*",), ("@amd",)),
    }


def test_examples_with_other_owners_stay_theirs(folder):
    folder.touch("backends/arm/a.py", "examples/arm/b.py")
    folder.write("CODEOWNERS", "/backends/arm @a\n/examples/arm @b")
    assert drafted(folder)[0].teams["arm"].paths == ("backends/arm",)


def test_the_fallback_is_left_off_where_it_would_get_a_disowned_file(folder):
    folder.touch("app/a.py", "vendor/b.py")
    folder.write("CODEOWNERS", "* @lead\n/vendor @ghost")
    rules, text, done = drafted(folder)
    assert (rules.fallback, rules.infra) == (None, "maintainers")
    assert "# vendor/b.py. Switch it on" in text
    assert "Set `fallback`" in done.stdout


def commit_as(folder, author, path, times, date="2024-06-01T12:00:00"):
    for number in range(times):
        folder.write(path, f"{author} {number}")
        folder.git("add", ".")
        identity = ("-c", "user.name=Merger", "-c", "user.email=merger@example.com")
        folder.git(*identity, "commit", "-m", "Change", "--author", author, GIT_COMMITTER_DATE=date)


def test_a_team_with_no_owner_gets_its_regular_committers_as_comments(folder):
    folder.git("init")
    commit_as(folder, "Long Gone <gone@example.com>", "gpu/a.py", 5, date="2023-01-01T12:00:00")
    commit_as(folder, "Ada Talbot <1+ada@users.noreply.github.com>", "gpu/a.py", 1)
    commit_as(folder, "Ada Talbot <ada@example.com>", "gpu/a.py", 4)
    commit_as(folder, "Bo <bo@example.com>", "gpu/b.py", 2)
    commit_as(folder, "Passing By <by@example.com>", "gpu/b.py", 1)
    commit_as(folder, "dependabot[bot] <2+dependabot[bot]@users.noreply.github.com>", "gpu/c", 3)
    commit_as(folder, "Merge Bot <merge@example.com>", "gpu/c", 3)
    commit_as(folder, "Cy <cy@example.com>", "web/a.py", 2)
    folder.write("CODEOWNERS", "/web @web")
    rules, text, _ = drafted(folder)
    assert rules.teams["gpu"].cc == ()
    assert [
        line.strip("# ") for line in text.partition("  gpu:")[2].splitlines() if "%" in line
    ] == [
        "ada (Ada Talbot): 5 of 8 commits, 62%",
        "Bo (login unknown): 2 of 8 commits, 25%",
    ]
    assert "Cy" not in text.partition("  web:")[2]
    assert "@example.com" not in text


WORKFLOW = """
name: pull
on: [pull_request]
jobs:
  test-qnn-wheel: {strategy: {matrix: {python: ["3.10", "3.11"]}}}
  build-qnn: {}
  hexagon-size:
    steps: [{run: ./backends/dsp/size.sh}]
  docs:
    steps: [{run: make -C backends/dsp && make -C backends/qualcomm}]
  unittest-linux:
    steps: [{run: pytest backends/dsp}]
  size-limit: {}
"""


def test_jobs_words_come_from_file_names_and_from_what_a_job_runs(folder):
    folder.touch("backends/qualcomm/QnnManager.cpp", "backends/qualcomm/test_qnn.py")
    folder.touch("backends/dsp/size.sh", ".ci/setup-qnn.sh")
    folder.write(".github/workflows/pull.yml", WORKFLOW)
    teams = drafted(folder)[0].teams
    assert (teams["qualcomm"].jobs, teams["dsp"].jobs) == (("qualcomm", "qnn"), ("dsp", "hexagon"))


@pytest.mark.parametrize(("job", "words"), [("test-billing", ("billing",)), ("test", ())])
def test_a_folder_s_name_is_a_jobs_word_if_a_job_has_it(folder, job, words):
    folder.touch("services/billing/a.go", "services/mail/a.go")
    folder.write(".github/workflows/ci.yml", f"on: push\njobs: {{{job}: {{}}}}")
    assert drafted(folder)[0].teams["billing"].jobs == words


RESULTS = "${{ toJson(needs) }}"
AFTER_BUILD = {"needs": ["build"], "if": "always()"}


@pytest.mark.parametrize(
    ("job", "is_gate"),
    [
        (
            AFTER_BUILD | {"steps": [{"uses": "actions/checkout@v4"}, {"run": f"jq {RESULTS}"}]},
            True,
        ),
        (AFTER_BUILD | {"steps": [{"uses": "acme/green@v1", "with": {"jobs": RESULTS}}]}, True),
        (AFTER_BUILD | {"steps": [{"run": "./judge", "env": {"ALL": RESULTS}}]}, True),
        (AFTER_BUILD | {"steps": [{"if": "needs.build.result != 'success'", "run": "./no"}]}, True),
        ({"needs": "build", "steps": [{"run": "echo All passed\nexit 0"}]}, True),
        (AFTER_BUILD | {"steps": [{"run": "make ${{ needs.build.outputs.target }}"}]}, False),
        (AFTER_BUILD | {"uses": "./.github/workflows/test.yml"}, False),
        ({"needs": "build", "steps": [{"run": "echo Testing && make"}]}, False),
        ({"needs": "build", "steps": [{"uses": "./.github/actions/test"}]}, False),
    ],
)
def test_a_gate_gives_no_jobs_word_and_needs_no_owner(folder, job, is_gate):
    folder.touch("services/billing/a.go", "services/mail/a.go")
    workflow = {"on": "push", "jobs": {"build": {}, "billing-done": job}}
    folder.write(".github/workflows/ci.yml", json.dumps(workflow))
    assert drafted(folder)[0].teams["billing"].jobs == (() if is_gate else ("billing",))
    assert ("0 of 1 job " if is_gate else "0 of 2 jobs") in folder.run("check", "--coverage").stdout
