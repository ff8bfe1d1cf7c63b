"""The ranking of a range's commits, and when one of them may be named."""

import pytest

from router.model.failure import Failure, Kind, Place
from router.model.github import ChangedFile
from router.model.incident import Ground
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
QUOTED_TRACEBACK = """worker died:
  File "/ci/shop/train.py", line 9, in run_steps
    convert_all(rows)
  File "/ci/money/rates.py", line 7, in convert
KeyError: 3"""


def order(ranking):
    return [suspect.commit for suspect in ranking.suspects]


@pytest.mark.parametrize(
    ("failed", "guilty", "why"),
    [
        (INVOICE, commit("a", "money/rates.py"), "changes money/rates.py"),
        (INVOICE, commit("a", INVOICE.path, status="added"), "test_totals.py"),
        (
            INVOICE,
            commit(
                "a", INVOICE.path, patch="@@ @@ class T:\n   def test_rounds_half_up():\n+    f()"
            ),
            "the definition of test_rounds_half_up",
        ),
        (failure(message=QUOTED_TRACEBACK), commit("a", "money/rates.py"), "money/rates.py"),
        (failure(message="conf/site.toml has no key"), commit("a", "conf/site.toml"), "site.toml"),
        (
            Failure(kind=Kind.BUILD, cause="c", path="io/ring_test.cc"),
            commit("a", "io/ring_test.cc"),
            "io/ring_test.cc",
        ),
        (
            failure(message="No module named 'shop.cart'"),
            commit("a", "shop/cart/tax.py", status="added"),
            "shop/cart/",
        ),
        (failure(test="//io/ring:all"), commit("a", "io/ring/BUILD", status="added"), "io/ring/"),
        (INVOICE, commit("a", "x.py", previous_filename="money/rates.py"), "money/rates.py"),
        (INVOICE, commit("a", "x.py", patch="@@\n-def apply_discount():"), "apply_discount"),
        (failure(message="No module named 'shop.cart.tax'"), commit("a", "cart/tax.py"), "tax.py"),
        (failure(message="/ci/w/io/pool.h:3: bad cast"), commit("a", "io/pool.h"), "io/pool.h"),
        (
            INVOICE,
            commit("a", "x.py", patch="@@ -2 +2 @@ def apply_discount():\n+  go()"),
            "apply_",
        ),
        (INVOICE, commit("a", "x.go", patch="@@\n func (l L) apply_discount() {\n-\tgo"), "apply_"),
        (
            failure(message="no IOPool"),
            commit("a", "x.h", patch="@@\n class IOPool\n- n;"),
            "IOPool",
        ),
        (failure(message="no Int8Cast"), commit("a", "x.py", patch="-class Int8Cast:"), "Int8Cast"),
        (failure(operators=("ops.top_k",)), commit("a", "k.py", patch="+def top_k():"), "top_k"),
    ],
)
def test_the_one_commit_that_touches_what_the_failure_names_is_the_culprit(failed, guilty, why):
    ranking = rank_suspects([failed], [BYSTANDER, guilty])
    assert (order(ranking), ranking.culprit) == (["a", "bystander"], "a")
    assert why in ranking.suspects[0].why
    assert ranking.ground is Ground.CLUE


@pytest.mark.parametrize(
    ("line", "defines"),
    [
        ("    async def ring_size(self):", True),
        ("pub fn ring_size(n: usize) -> usize {", True),
        ("static int* Ring::ring_size(int n) {", True),
        ("int ring_size(long n);", True),
        ("  public int ring_size(int n) {", True),
        ("struct ring_size {", True),
        ("type ring_size struct {", True),
        ("#define ring_size 4", True),
        ("ring_size: int = 4", True),
        ("TEST_F(Ring, ring_size) {", True),
        ("add_library(ring_size a.cc)", True),
        ('    name = "ring_size",', True),
        ("from ring_size import a", False),
        ("import ring_size", False),
        ("using std::ring_size;", False),
        ("class ring_size;", False),
        ("struct ring_size size;", False),
        ("ring_size make(int n) {", False),
        ("size = ring_size(4)", False),
        ("  return ring_size(n);", False),
        ("  if ring_size(n) {", False),
        ("  Ring::ring_size(n);", False),
        ("  Ring::ring_size({1, 2});", False),
        ("    ring_size = 4", False),
        ("# def ring_size():", False),
        ("target_link_libraries(app ring_size)", False),
    ],
)
def test_a_changed_definition_names_a_commit_and_a_use_does_not(line, defines):
    commits = [BYSTANDER, commit("a", "x.cc", patch=f"+{line}")]
    ranking = rank_suspects([failure(message="bad ring_size")], commits)
    assert (order(ranking)[0], ranking.culprit) == ("a", "a" if defines else None)


def test_the_only_commit_is_the_culprit_without_any_clue():
    assert rank_suspects([INVOICE], [BYSTANDER]) == Ranking(
        (Suspect("bystander", "no clue points to it"),), "bystander", Ground.ONLY_COMMIT
    )


def test_each_suspect_says_whether_a_clue_points_to_it():
    commits = [
        commit("frame", "web/views.py"),
        commit("bump", "requirements.txt", patch="-six==1.0\n+six==2.0"),
        commit("header", "io/pool.h"),
        RangeCommit("unread", "Tidy up", None),
        BYSTANDER,
    ]
    suspects = rank_suspects([INVOICE], commits).suspects
    assert {suspect.commit for suspect in suspects if suspect.has_clue} == {"frame", "bump"}


@pytest.mark.parametrize(
    ("failed", "likelier", "why"),
    [
        (INVOICE, commit("a", "web/views.py"), "the traceback passes through"),
        (INVOICE, commit("a", INVOICE.path), "test_totals.py, which the failure mentions"),
        (INVOICE, commit("a", "x.py", patch="+apply_discount()"), "uses apply_discount"),
        (failure(test="ring_test"), commit("a", "io/ring_test.cc"), "io/ring_test.cc"),
        (failure(message=QUOTED_TRACEBACK), commit("a", "shop/train.py"), "shop/train.py"),
        (failure(message="`python shop/train.py` died"), commit("a", "shop/train.py"), "train.py"),
        (INVOICE, commit("a", "src/totals.py"), "whose name is in the failure"),
        (INVOICE, commit("a", "billing/x.py"), "billing"),
        (failure(jobs=("ci / windows",)), commit("a", "x.py", title="Use Windows paths"), "window"),
        (
            failure(),
            commit("a", "requirements.txt", patch="-six==1.0\n+six==2.0"),
            "dependency six",
        ),
        (failure(jobs=("ci / macos",)), commit("a", "x.py", title="Tune macos"), '"macos"'),
        (failure(jobs=("ci / windows",)), commit("a", "x.cmake", patch="+if(MSVC)"), "to Windows"),
        (failure(excerpt=("in RingBuffer::pop",)), commit("a", "ring_buffer.py"), "whose name"),
        (failure(message="FoldPass failed", generic=True), commit("a", "fold_pass.py"), "whose"),
        (
            failure(frames=(Place("web/views.py", 3, "render_total"),)),
            commit("a", "x.py", patch="@@ -9 +9 @@ def render_total():\n+    pass"),
            "render_total, which the traceback passes through",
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
        commit("b", "x.py", patch="-def apply_discount():"),
        RangeCommit("b", "Not fetched", None),
        RangeCommit("b", "Fetched in part", BYSTANDER.files, truncated=True),
    ],
)
def test_nobody_is_named_while_another_commit_could_be_it(other):
    assert rank_suspects([INVOICE], [other, commit("a", "money/rates.py")]).culprit is None


@pytest.mark.parametrize(
    ("failed", "innocent"),
    [
        (INVOICE, commit("a", "docs/api.md", patch="+Call apply_discount.")),
        (INVOICE, commit("a", "x.py", patch="@@ def apply_discount():\n apply_discount()\n+pass")),
        (INVOICE, commit("a", "x.py", patch="@@ -1 +1 @@ def apply_discount():\n def b():\n+  c")),
        (INVOICE, commit("a", "x.py", patch="@@ -1 +1 @@ def b(apply_discount):\n+  c")),
        (INVOICE, commit("a", ".gitignore", patch="+apply_discount")),
        (failure(message="found no GPUs"), commit("a", "x.py", patch="+GPUs")),
        (INVOICE, commit("a", "other/rates.py")),
        (INVOICE, commit("a", "x.py", patch="@@ -2 +2 @@ def apply_discount():\n+  # Rounds.")),
        (INVOICE, commit("a", "billing/BUILD", status="added")),
        (failure(test="t", path="e2e.py", raised_at=Place("e2e.py")), commit("a", "e2e.py")),
        (failure(test="a.py::TestTax::b"), commit("a", "a.py", patch="@@ @@ class TestTax:\n+  c")),
        (
            failure(message=QUOTED_TRACEBACK),
            commit("a", "x.py", patch="@@ -2 +2 @@ def run_steps():\n+  go()"),
        ),
        (failure(message="raised ValueError"), commit("a", "x.py", patch="+raise ValueError")),
        (failure(message="run_all.sh failed", generic=True), commit("a", "run_all.sh")),
        (failure(jobs=("ci / ring_test",)), commit("a", "io/ring_test.cc")),
    ],
)
def test_a_near_miss_names_nobody(failed, innocent):
    assert rank_suspects([failed], [BYSTANDER, innocent]).culprit is None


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


def test_a_word_is_common_even_if_others_have_it_only_in_their_patches():
    commits = [
        commit("common", "x.py", title="Speed up parser", patch="+"),
        commit("rare", "x.py", title="Speed up lexer", patch="+"),
        commit("other", "x.py", patch="+parser"),
    ]
    assert order(rank_suspects([failure(jobs=("parser / lexer",))], commits))[0] == "rare"


def test_a_quoted_word_counts_for_more_than_the_prose_around_it():
    commits = [commit(word, "x.py", title=f"Rework {word}") for word in ("unknown", "zstd")]
    assert order(rank_suspects([failure(message="unknown codec 'zstd'")], commits))[0] == "zstd"


@pytest.mark.parametrize(("bumps", "first"), [(1, "bump0"), (3, "lexer")])
def test_bumps_of_one_dependency_share_their_weight(bumps, first):
    commits = [commit(f"bump{n}", "pins.txt", patch="-six==1\n+six==2") for n in range(bumps)]
    commits += [commit(name, "x.py", title="Rework lexer") for name in ("lexer", "lexer too")]
    assert order(rank_suspects([failure(jobs=("lexer",))], commits))[0] == first


def test_neither_an_extension_nor_an_everyday_word_is_a_clue():
    failed = failure(jobs=("ci / integration",), message="a.proto should have only one field")
    other = commit("a", "b.proto", title="Integration should only warn")
    assert rank_suspects([failed], [other]).suspects[0].why == "no clue points to it"


def test_a_small_change_comes_after_a_large_one():
    commits = [commit("small", "x.py", patch="+a"), commit("large", "x.py", patch="+a\n" * 40)]
    assert order(rank_suspects([failure()], commits)) == ["large", "small"]


@pytest.mark.parametrize(
    ("failed", "first"),
    [
        (Failure(kind=Kind.BUILD, cause="c"), "compiled"),
        (failure(message="undefined reference to f()"), "compiled"),
        (failure(jobs=("ci / build-app", "ci / windows")), "compiled"),
        (failure(jobs=("ci / build-app",), error_type="ImportError"), "python"),
        (failure(jobs=("ci / build-app",), raised_at=Place("gen.py")), None),
        (failure(jobs=("ci / build-app", "ci / docs")), None),
    ],
)
def test_a_change_in_the_language_that_failed_comes_first(failed, first):
    commits = [commit("python", "a.py"), commit("compiled", "a.cc")]
    for given in (commits, commits[::-1]):
        assert order(rank_suspects([failed], given))[0] == (first or given[0].sha)


@pytest.mark.parametrize(
    ("fields", "first", "why"),
    [
        ({}, "a", "changes files of vendor, the team that owns the failure"),
        ({"path": "e2e/boot.py"}, "bystander", "no clue points to it"),
        ({"uncovered": True}, "bystander", "no clue points to it"),
    ],
)
def test_a_failure_without_a_file_points_to_its_teams_files(fields, first, why):
    failed = failure(jobs=("ci / npu",), teams=("vendor",), **fields)
    commits = [BYSTANDER, commit("a", "chips/acme/x.py")]
    ranking = rank_suspects([failed], commits, team_paths={"vendor": ["chips/acme/"]})
    assert (ranking.suspects[0], ranking.culprit) == (Suspect(first, why, first == "a"), None)


def test_a_commit_that_was_read_in_part_is_judged_by_that_part():
    huge = RangeCommit("a", "Move all", commit("a", "money/rates.py", "x.py").files, truncated=True)
    assert rank_suspects([INVOICE], [BYSTANDER, huge]).culprit == "a"
    first = rank_suspects([failure()], [BYSTANDER, huge]).suspects[0]
    assert first == Suspect("a", "changes 2 files or more")


def test_an_empty_or_unread_range():
    assert rank_suspects([INVOICE], []) == Ranking()
    unread = [RangeCommit(sha, "", None) for sha in "ab"]
    assert rank_suspects([], unread) == Ranking(
        tuple(Suspect(sha, "its files were not read") for sha in "ab")
    )
