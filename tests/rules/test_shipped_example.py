"""The owners.yaml in the project's root gives ExecuTorch's jobs to the right team alone."""

from pathlib import Path

import pytest

from router.rules import load_rules
from router.rules.words import matches_words

EXAMPLE = load_rules((Path(__file__).parents[2] / "owners.yaml").read_bytes(), "owners.yaml")


@pytest.mark.parametrize(
    ("job", "teams"),
    [
        ("trunk / test-arm-cortex-m-size-test (bare_metal) / linux-job", ["cortex_m"]),
        ("trunk / test-arm-backend (test_models_tosa) / linux-job", ["arm"]),
        ("pull / unittest-arm / linux-job", ["arm"]),
        ("trunk / test-arm-reference-delegation / linux-job", ["arm"]),
        ("Test Metal Backend / test-executorch-metal-build / macos-job", ["metal"]),
        ("export-model-metal-artifact", ["metal"]),
        ("wheels / build (ubuntu-24.04-arm)", []),
        ("pull / nxp-build-test (executorch-ubuntu-22.04-arm-sdk)", ["nxp"]),
    ],
)
def test_a_word_in_passing_claims_no_job(job, teams):
    assert [n for n, team in EXAMPLE.rules.teams.items() if matches_words(team.jobs, job)] == teams


def test_it_has_no_warning():
    assert EXAMPLE.warnings == ()
