"""What phasor-net knows by construction."""

import numpy as np
import pytest
import torch

from statorbench.diagnosis.onnx_runtime import OnnxPredictor
from statorbench.learners import LEARNERS, fit, untrained
from statorbench.learners.export import to_onnx
from statorbench.learners.networks.phasor_frequency import Frequency
from statorbench.recordings import Ratings, Task
from statorbench.recordings.preparation import Prepared
from statorbench.recordings.windows import Windows

CURRENTS = ("ia", "ib", "ic")
ALL = ("va", "vb", "vc", *CURRENTS, "i_field", "speed")
LABELS = ("healthy", "a-1", "b-1", "c-1")
SHIFTS = 2 * np.pi / 3 * np.arange(3)[:, None]
SWITCHES = ("symmetry", "alignment", "onsets", "harmonics", "compression", "weighting")


def make_task(channels=CURRENTS, samples=200, rate=1000, labels=LABELS, supply=None):
    return Task(
        channels=channels,
        units=("",) * len(channels),
        sample_rate_hz=rate,
        samples=samples,
        labels=labels,
        ratings=Ratings(frequency_hz=50),
        supply_frequency_hz=supply,
    )


def currents(task, hz, start, negative):
    """Return [window, 3, time] of 5 A, with I-/I+ equal to the complex `negative`."""
    hz, start, negative = (np.reshape(each, (-1, 1, 1)) for each in (hz, start, negative))
    turning = np.exp(1j * (2 * np.pi * hz * np.arange(task.samples) / task.sample_rate_hz + start))
    return (5 * turning * (np.exp(-1j * SHIFTS) + negative * np.exp(1j * SHIFTS))).real.astype("f4")


def shorts(task, count, seed, hz=(20, 50), classes=4):
    generator, targets = np.random.default_rng(seed), np.arange(count) % classes
    negative = 0.1 * (targets > 0) * np.exp(2j * np.pi / 3 * (targets - 1))
    signals = currents(task, generator.uniform(*hz, count), generator.uniform(0, 7, count), negative)
    signals += generator.normal(0, 0.02, signals.shape).astype("f4")
    return Windows(signals, targets, np.arange(count).astype(str), np.arange(count), np.full(count, np.nan))


def trained_on(task, hz=(20, 50), classes=4, **settings):
    parts = (shorts(task, count, seed, hz, classes) for seed, count in enumerate((96, 16, 40)))
    prepared = Prepared(task, *parts)
    return fit(prepared, "phasor-net", "quick", settings={"learning_rate": 0.01, **settings}), prepared.test


def accuracy(trained, windows):
    return np.mean(trained.logits(windows.signals).argmax(axis=1) == windows.targets)


@pytest.fixture(scope="module")
def exact():
    return trained_on(make_task(), symmetry="exact")[0]


@pytest.mark.parametrize("samples", [40, 256, 1000, 30_000])
def test_finds_the_frequency_either_way_round_under_an_offset(samples):
    w = np.array([0.41, -0.77, 2.9, -3.13])
    z = np.exp(1j * (w[:, None] * np.arange(samples) + 1)) + 0.5
    found = Frequency(samples, offset=True)(torch.tensor(np.stack([z.real, z.imag], 1), dtype=torch.float32))
    bins = np.angle(np.exp(1j * (found.numpy().ravel() - w))) * samples / (2 * np.pi)
    assert np.abs(bins).max() < 0.01


@pytest.mark.parametrize("hz", [12.3, 37.7, 937.7])
def test_measures_the_unbalance_over_any_part_of_a_cycle(hz):
    task = make_task()
    lock_in = LEARNERS["phasor-net"].build(task).features.lock_in
    features = lock_in(torch.tensor(currents(task, hz, 1.0, 0.03 + 0.04j)))[0].numpy()
    positive, negative = features[:, 2] + 1j * features[:, 3], features[:, 4] + 1j * features[:, 5]
    np.testing.assert_allclose(positive, 2.5, atol=0.005)
    np.testing.assert_allclose(negative / positive, (0.03 + 0.04j) * np.exp(-1j * SHIFTS.ravel()), atol=5e-4)


def test_neither_the_starting_angle_nor_an_offset_matters(exact):
    signals = currents(exact.card.task, 31.4, np.linspace(0, 6, 9), 0.05)
    logits = exact.logits(signals)
    assert np.ptp(logits, axis=0).max() < 0.02 * np.ptp(logits)
    shifted = signals + np.array([[2], [0], [-1]], "f4")
    np.testing.assert_allclose(exact.logits(shifted), logits, atol=0.01)


def test_moving_a_fault_to_the_next_phase_moves_its_label(exact):
    signals = shorts(exact.card.task, 8, seed=9).signals
    moved = exact.logits(np.roll(signals, 1, axis=1))
    np.testing.assert_allclose(moved[:, [0, 2, 3, 1]], exact.logits(signals), atol=0.01)


def test_any_signal_is_treated_alike_in_the_three_phases():
    model = untrained("phasor-net", make_task(ALL, labels=("short A", "short B", "short C", "other")))
    noise = np.random.default_rng(0).normal(size=(5, 8, 200))
    moved = model.logits(noise[:, [2, 0, 1, 5, 3, 4, 6, 7]])
    np.testing.assert_allclose(moved[:, [1, 2, 0, 3]], model.logits(noise), atol=1e-4)


def test_tells_the_phases_apart_when_the_labels_do_not_name_them():
    assert accuracy(*trained_on(make_task(labels=("0", "1", "2", "3")), epochs=30)) >= 0.95


def test_learns_where_the_supply_aliases():
    assert accuracy(*trained_on(make_task(samples=40, rate=70, supply=50), hz=(50, 50))) >= 0.95


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_idea_can_be_switched_off(switch):
    task = make_task(samples=80)
    (with_it, test), (without, _) = (trained_on(task, epochs=1, **{switch: word}) for word in ("on", "off"))
    assert np.isfinite(without.logits(test.signals)).all()
    assert not np.allclose(with_it.logits(test.signals), without.logits(test.signals), atol=1e-3)


@pytest.mark.parametrize(
    ("channels", "samples", "rate"),
    [
        (ALL, 100, 100),
        (ALL, 10_000, 10_000),
        (ALL[::-1], 50, 50),
        (("ib",), 4, 1000),
        (("ia", "ib", "speed"), 300, 1000),
        (("speed",), 100, 100),
        (tuple(f"x{index}" for index in range(10)), 64, 1000),
    ],
)
def test_any_channels_stay_under_the_cap_and_export(channels, samples, rate):
    model = untrained("phasor-net", make_task(channels, samples, rate, tuple(map(str, range(16)))))
    assert model.parameters <= 50_000
    signals = np.random.default_rng(0).normal(size=(3, len(channels), samples)).astype("f4")
    signals[0] = 0  # a motor that is off
    found = OnnxPredictor(to_onnx(model)).probabilities(signals)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, model.probabilities(signals), atol=1e-3)


def test_a_training_step_never_reads_a_value_so_a_cuda_graph_can_hold_it():
    model = LEARNERS["phasor-net"].build(make_task(ALL, 1000)).to("meta").train()
    model(torch.empty(4, len(ALL), 1000, device="meta")).sum().backward()
    assert all(weights.grad is not None for weights in model.parameters())
