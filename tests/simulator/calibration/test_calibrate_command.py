import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statorbench import simulator
from statorbench.recordings import InputError
from statorbench.simulator.calibration.drafts import Draft

SPOILED = {
    "b leads phase a": lambda x: x[[0, 2, 1]],
    "clamp is reversed": lambda x: x * [[1], [-1], [1]],
    "Check --sample-rate": lambda x: x[:, ::2],
    "Record two or more": lambda x: x[:, :40],
    "no clear fundamental": lambda x: np.random.default_rng(0).normal(size=x.shape),
    "of a running motor": np.zeros_like,
    "is rated for 6.8 A": lambda x: 10 * x,
    "comes no nearer": lambda x: x / 10,
    "one steady load": lambda x: np.hstack([x * 0.5, x, x * 1.5]),
}


@pytest.mark.parametrize("message", SPOILED)
def test_a_bad_recording_is_refused_with_its_cause(message, hidden_motor):
    motor = hidden_motor()
    with pytest.raises(InputError, match=rf"healthy\.csv: .*{message}"):
        simulator.calibrate(motor.nameplate, {"healthy": motor.record("healthy", SPOILED[message])})


def test_a_fault_is_not_learned_as_healthy(hidden_motor):
    motor = hidden_motor()
    recordings = {"healthy": motor.record("b-10")}
    with pytest.raises(InputError, match="would learn the fault as normal"):
        simulator.calibrate(motor.nameplate, recordings)
    assert (
        simulator.calibrate(
            motor.nameplate, recordings, max_unbalance=0.5
        ).recipe.machine.phase_turns_pu.b.min
        > 0
    )


@pytest.mark.parametrize("truly", ["healthy", "b-20", "c-20"])
def test_a_wrong_fault_label_is_refused(truly, hidden_motor):
    motor = hidden_motor(supply={"kind": "averaged"})
    with pytest.raises(InputError, match="no fault of class 'a-20' explains"):
        simulator.calibrate(
            motor.nameplate, {"healthy": motor.record("healthy"), "a-20": motor.record(truly)}
        )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["helthy"], "Did you mean healthy"),
        (["a-10"], "--recording healthy=FILE"),
        (["healthy"] * 17, "at most 16"),
    ],
)
def test_labels_are_checked_before_any_file_is_read(labels, message):
    with pytest.raises(InputError, match=message):
        simulator.calibrate("itsc-nameplate", [(label, "absent.csv") for label in labels])


def test_the_command_writes_a_recipe_and_a_plot_and_replaces_neither(tmp_path, command):
    currents = simulator.simulate(
        "induction-560w", sensors={"sample_rate_hz": 20_000, "current": {"noise": 0.1}}
    )
    currents.to_csv(file := tmp_path / "day=1.csv")
    arguments = (
        "calibrate",
        "itsc-nameplate",
        "--recording",
        f"healthy={file}",
        "-o",
        tmp_path / "motor.toml",
    )
    assert command(*arguments).exit_code == 0
    recipe = simulator.load_recipe(tmp_path / "motor.toml")
    # Filtered down to the recipe's 1 kHz, a twentieth of the noise's power is left.
    assert recipe.sensors.current.noise.min < 0.1 / 20**0.5 < recipe.sensors.current.noise.max < 0.05
    assert (tmp_path / "motor.png").read_bytes().startswith(b"\x89PNG")
    assert "# fitted" in (tmp_path / "motor.toml").read_text()

    (tmp_path / "motor.toml").unlink()
    again = command(*arguments)
    assert again.exit_code == 2 and "motor.png exists" in again.output
    assert not (tmp_path / "motor.toml").exists()
    assert command("calibrate", "itsc-nameplate", "--recording", file.parent, "-o", "x.toml").exit_code == 2


@pytest.mark.parametrize("name", simulator.RECIPES)
def test_a_draft_says_what_its_recipe_says(name):
    recipe = simulator.load_recipe(name)
    assert simulator.load_recipe(tomllib.loads(Draft.of(recipe).text([]))) == recipe


@given(st.text(min_size=1))
def test_any_label_survives_the_text(label):
    recipe = simulator.load_recipe({"machine": {"preset": "induction-3kw"}, "classes": [{"label": label}]})
    assert tomllib.loads(Draft.of(recipe).text([]))["classes"] == [{"label": label}]
