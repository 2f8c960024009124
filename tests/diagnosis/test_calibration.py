import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from statorbench.diagnosis import complete_card, parse_card
from statorbench.diagnosis.calibration import choose_alarm, fit_temperature
from statorbench.recordings import InputError, prepare


@pytest.mark.parametrize("overconfidence", [0.5, 4])
def test_the_temperature_undoes_a_known_overconfidence(overconfidence):
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (5000, 4))
    targets = generator.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    assert fit_temperature(logits * overconfidence, targets) == pytest.approx(overconfidence, rel=0.05)


def test_a_few_right_answers_do_not_make_certainty():
    logits = np.tile([30.0, 0], (18, 1))
    assert softmax(logits[0] / fit_temperature(logits, np.zeros(18, int)))[0] == pytest.approx(
        0.95, abs=0.001
    )


def test_an_unsure_model_gets_a_higher_threshold_and_a_longer_persistence():
    sure, unsure = (choose_alarm(np.linspace(0, top, 200), 0.2) for top in (0.1, 0.9))
    assert (sure.threshold, sure.persistence_ms) == (0.5, 100)
    assert unsure.threshold == pytest.approx(0.891) and unsure.persistence_ms > 200


def test_the_card_never_reads_the_test_windows(model, make_dataset):
    prepared = prepare(make_dataset(samples=200, labels=("healthy", "a", "b", "c")))
    assert complete_card(model, replace(prepared, test=None)) == complete_card(model, prepared)


def test_a_card_survives_json_and_a_newer_one_is_refused(model):
    text = model.card.model_dump_json()
    assert parse_card(text, "m") == model.card
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        parse_card(json.dumps(json.loads(text) | {"format_version": 2, "new": 1}), "m")
    with pytest.raises(InputError, match="damaged"):
        parse_card(text[:-5], "m")
