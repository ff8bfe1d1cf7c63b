"""The ranking of a range's commits, and when one of them may be named."""

import pytest

from router.model.failure import Failure, Kind, Place
from router.model.github import ChangedFile
from router.triage.suspects import RangeCommit, Ranking, Suspect, rank_suspects


def failure(**fields):
    return Failure(kind=Kind.TEST, cause="c", **fields)


def commit(sha, *paths, title="Tidy up", patch="", **fields):
    return RangeCommit(sha, title, tuple(ChangedFile(p, patch=patch, **fields) for p in paths))


BYSTANDER = commit("bystander", "mail/sender.py")
INVOICE = failure(
    test="billing/tests/test_totals.py::test_rounds_half_up",
    path="billing/tests/test_totals.py",
    message="'Ledger' object has no attribute 'apply_discount'",
    traceback_paths=("billing/tests/test_totals.py", "web/views.py", "money/rates.py"),
    raised_at=Place("money/rates.py", 7),
)


def order(ranking):
    return [suspect.commit for suspect in ranking.suspects]


@pytest.mark.parametrize(
    ("failed", "guilty", "why"),
    [
        (INVOICE, commit("a", "money/rates.py"), "changes money/rates.py"),
        (INVOICE, commit("a", "billing/tests/test_totals.py"), "test_totals.py"),
        (INVOICE, commit("a", "x.py", previous_filename="money/rates.py"), "money/rates.py"),
        (INVOICE, commit("a", "x.py", patch="@@\n-def apply_discount():"), "apply_discount"),
        (failure(message="No module named 'shop.cart.tax'"), commit("a", "cart/tax.py"), "tax.py"),
        (failure(message="/ci/w/io/pool.h:3: bad cast"), commit("a", "io/pool.h"), "io/pool.h"),
        (failure(test="ring_test"), commit("a", "io/ring_test.cc"), "io/ring_test.cc"),
        (failure(operators=("ops.top_k",)), commit("a", "k.py", patch="+ops.top_k()"), "top_k"),
    ],
)
def test_the_one_commit_that_touches_what_the_failure_names_is_the_culprit(failed, guilty, why):
    ranking = rank_suspects([failed], [BYSTANDER, guilty])
    assert (order(ranking), ranking.culprit) == (["a", "bystander"], "a")
    assert why in ranking.suspects[0].why


@pytest.mark.parametrize(
    ("failed", "likelier", "why"),
    [
        (INVOICE, commit("a", "web/views.py"), "the traceback passes through"),
        (INVOICE, commit("a", "src/totals.py"), "whose name is in the failure"),
        (INVOICE, commit("a", "billing/x.py"), "billing"),
        (failure(jobs=("ci / windows",)), commit("a", "x.py", title="Use Windows paths"), "window"),
        (
            failure(),
            commit("a", "requirements.txt", patch="-six==1.0\n+six==2.0"),
            "dependency six",
        ),
        (failure(), commit("a", "io/pool.h"), "much else builds on"),
    ],
)
def test_a_vague_clue_orders_the_list_and_names_nobody(failed, likelier, why):
    ranking = rank_suspects([failed], [BYSTANDER, likelier])
    assert (order(ranking), ranking.culprit) == (["a", "bystander"], None)
    assert why in ranking.suspects[0].why


@pytest.mark.parametrize(
    "other",
    [
        commit("b", "money/rates.py"),
        commit("b", "x.py", patch="+apply_discount()"),
        RangeCommit("b", "Not fetched", None),
    ],
)
def test_nobody_is_named_while_another_commit_could_be_it(other):
    assert rank_suspects([INVOICE], [other, commit("a", "money/rates.py")]).culprit is None


@pytest.mark.parametrize(
    ("failed", "innocent"),
    [
        (INVOICE, commit("a", "docs/api.md", patch="+Call apply_discount.")),
        (INVOICE, commit("a", "x.py", patch="@@ def apply_discount():\n apply_discount()\n+pass")),
        (INVOICE, commit("a", "other/rates.py")),
        (failure(message="raised ValueError"), commit("a", "x.py", patch="+raise ValueError")),
        (failure(message="run_all.sh failed", generic=True), commit("a", "run_all.sh")),
        (failure(jobs=("ci / ring_test",)), commit("a", "io/ring_test.cc")),
    ],
)
def test_a_near_miss_names_nobody(failed, innocent):
    assert rank_suspects([failed], [innocent]).culprit is None


def test_changes_that_seldom_break_others_come_last():
    commits = [
        commit("docs", "README.md"),
        commit("revert", "mail/a.py", title='Revert "Tidy up"'),
        commit("tests", "mail/test_a.py"),
        commit("plugin", "plugins/ftp/a.py"),
        BYSTANDER,
    ]
    ranking = rank_suspects([failure()], commits)
    assert order(ranking) == ["bystander", "tests", "plugin", "revert", "docs"]


def test_a_clue_that_many_commits_share_counts_for_less():
    commits = [commit(name, "x.py", title="Speed up macos") for name in "abc"]
    commits.append(commit("d", "x.py", title="Speed up wheels"))
    assert order(rank_suspects([failure(jobs=("macos / wheels",))], commits)) == list("dabc")


def test_an_empty_or_unread_range():
    assert rank_suspects([INVOICE], []) == Ranking()
    assert rank_suspects([], [RangeCommit("a", "", None)]) == Ranking(
        (Suspect("a", "its files were not read"),)
    )
