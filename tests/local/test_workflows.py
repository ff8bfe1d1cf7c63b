"""The names that a checkout's workflows give their jobs."""

import pytest

from router.sources.workflows import MAX_MATRIX_JOBS, read_workflows


def read(folder, text):
    folder.write(".github/workflows/ci.yaml", text)
    return read_workflows(folder.path)


@pytest.mark.parametrize(
    ("job", "names"),
    [
        ("{}", ["a"]),
        ("{name: Unit, strategy: {matrix: {py: [3.9, 3.10]}}}", ["Unit (3.9)", "Unit (3.10)"]),
        ("{strategy: {matrix: {x: [1, 2], y: [3], exclude: [{x: 1}]}}}", ["a (2, 3)"]),
        ("{strategy: {matrix: {x: [1], include: [{x: 1, y: 2}, {x: 3}]}}}", ["a (1, 2)", "a (3)"]),
        ("{strategy: {matrix: {include: [{x: 1}, {x: 2}]}}}", ["a (1)", "a (2)"]),
        ("{strategy: {matrix: '${{ fromJSON(needs.b.outputs.c) }}'}}", ["a"]),
        (
            "{name: '${{matrix.m.os}} ${{ inputs.x }}', strategy: {matrix: {m: [{os: mac}]}}}",
            ["mac …"],
        ),
    ],
)
def test_a_job_has_a_name_for_each_combination_of_its_matrix(folder, job, names):
    (workflow,), problems = read(folder, f"name: CI\non: push\njobs:\n  a: {job}")
    assert (list(workflow.jobs[0].names), problems) == ([f"CI / {name}" for name in names], [])


def test_a_workflow_without_a_name_goes_by_its_path(folder):
    (workflow,), _ = read(folder, "on:\n  workflow_call:\njobs: {}")
    assert (workflow.name, workflow.has_runs) == (".github/workflows/ci.yaml", False)


def test_a_huge_matrix_is_cut_at_github_s_limit(folder):
    axes = ", ".join(f"k{number}: [a, b, c]" for number in range(40))
    (workflow,), _ = read(folder, f"on: push\njobs: {{a: {{strategy: {{matrix: {{{axes}}}}}}}}}")
    assert len(workflow.jobs[0].names) == MAX_MATRIX_JOBS


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "got `null`"),
        ("on: push", "`jobs`"),
        ("a: [\n", "line 2"),
        ("[" * 900 + "]" * 900, "recursion"),
    ],
)
def test_a_file_that_is_no_workflow_is_a_problem_with_its_cause(folder, text, says):
    workflows, (problem,) = read(folder, text)
    assert (workflows, problem.source) == ([], ".github/workflows/ci.yaml")
    assert says in problem.message
