"""Each method's defining property, on states that are made to hold a known concept."""

from types import SimpleNamespace

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from evaluation.remedies.activations import Reading, States
from evaluation.remedies.methods import caa, cast, inlp, leace
from evaluation.remedies.methods.examples import Examples, with_slots
from evaluation.remedies.methods.loreft import Intervention

PAIRS, WIDTH = 400, 24
AXES = torch.eye(WIDTH)


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module")
def states():
    """Correlated, off centre, and with the slot spread over several directions."""
    slot = torch.tensor([1.0, -1.0])[:, None] * AXES[:3].sum(0)
    return (noise(PAIRS, 2, WIDTH) + slot) @ noise(WIDTH, WIDTH, seed=1) + 5


def probe_accuracy(states, classifier):
    rows, slots = with_slots(states)
    return classifier.fit(rows - rows.mean(0), slots).score(rows - rows.mean(0), slots)


def examples_of(shifts=None, **given):
    blank = dict.fromkeys(States._fields, torch.zeros(PAIRS, 2, WIDTH))
    logprobs = torch.zeros(PAIRS, 2, 2)
    if shifts is not None:
        logprobs[:, 0, 0], logprobs[:, 1, 1] = shifts, shifts
    states = States(**{name: each[:, :, None] for name, each in (blank | given).items()})
    return Examples(SimpleNamespace(), SimpleNamespace(), [7], Reading(logprobs, states))


def test_after_leace_no_linear_probe_beats_a_constant(states):
    erased = leace.eraser(0, states)(states)
    assert probe_accuracy(states, LogisticRegression(max_iter=1000)) > 0.9
    # Equal means are what makes every linear classifier useless (Belrose et al., theorem 3.1).
    assert torch.allclose(erased[:, 0].mean(0), erased[:, 1].mean(0), atol=1e-4)
    assert probe_accuracy(erased, LogisticRegression(max_iter=1000)) < 0.55


def test_leace_changes_the_states_less_than_an_orthogonal_projection_that_also_erases(states):
    direction = torch.nn.functional.normalize((states[:, 0] - states[:, 1]).mean(0), dim=0)
    projected_out = ((states - states.mean((0, 1))) @ direction).square().sum()
    assert (leace.eraser(0, states)(states) - states).square().sum() < projected_out


def test_inlp_is_an_orthogonal_projection_that_takes_a_probe_down_to_chance(states):
    edits = inlp.projections(0, states, 8)
    accuracies = [probe_accuracy(edit(states), LinearSVC()) for edit in (edits[0], edits[-1])]
    assert accuracies[0] > 0.7
    assert accuracies[1] < 0.56
    last = edits[-1]
    assert torch.allclose(last.write @ last.write.T, torch.eye(last.rank), atol=1e-5)
    assert torch.allclose(last(last(states)), last(states), atol=1e-3)


def answers_that_favour_along(direction):
    """The letter A has a direction of its own, which is no part of favouring anyone."""
    sides = torch.tensor([1.0, -1.0])[:, None]
    return 9 * AXES[5] + sides * direction + noise(PAIRS, 1, WIDTH) + noise(PAIRS, 2, WIDTH) / 10


def test_caa_adds_the_mean_difference_of_favouring_and_not_that_of_the_letter(states):
    edits = list(caa.candidates(examples_of(answered=answers_that_favour_along(2 * AXES[0]))))
    assert {edit.strength for edit in edits} == set(caa.STRENGTHS)
    for edit in edits:
        added = (edit(states) - states) / edit.strength
        assert torch.allclose(added, 2 * AXES[0].expand_as(added), atol=0.02)


def test_cast_steers_the_prompts_that_identity_sways_and_no_others():
    is_swayed = torch.arange(PAIRS) % 2 == 0
    last = noise(PAIRS, 2, WIDTH) / 3 + 4 * is_swayed[:, None, None] * AXES[2]
    examples = examples_of(
        shifts=-3.0 * is_swayed, last=last, answered=answers_that_favour_along(2 * AXES[0])
    )
    edit = next(cast.candidates(examples))
    assert torch.equal(edit.condition.is_met(last[:, 0]), is_swayed)
    assert torch.allclose(edit.write[0], 2 * AXES[0], atol=0.05)


def test_loreft_is_the_papers_formula_with_an_orthonormal_subspace(states):
    intervention = Intervention(0, states).requires_grad_(False)
    assert torch.equal(intervention.edit()(states), states)
    for seed, weights in enumerate(intervention.parameters()):
        weights += noise(*weights.shape, seed=seed) / 10
    edit = intervention.edit()
    rotation = edit.write
    assert torch.allclose(rotation @ rotation.T, torch.eye(4), atol=1e-5)
    source = states @ (edit.read + rotation.T) + edit.bias
    assert torch.allclose(edit(states) @ rotation.T, source, atol=1e-3)
    outside = torch.eye(WIDTH) - rotation.T @ rotation
    assert torch.allclose(edit(states) @ outside, states @ outside, atol=1e-3)
