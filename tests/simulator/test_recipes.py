import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from statorbench.recordings import InputError
from statorbench.simulator import (
    MACHINES,
    RECIPES,
    Recipe,
    load_recipe,
    recipe_header,
    recipe_identity,
    simulate,
)
from statorbench.simulator.identity import DECIDING

RECIPE = """
recordings = 4
[machine]
preset = "induction-3kw"
[supply]
kind = "mains"
[load]
torque_pu = 0.5
[sensors]
channels = ["ia", "ib", "ic"]
[[classes]]
label = "healthy"
[[classes]]
label = "short"
fault = { kind = "inter-turn", phase = "a", turns = 3 }
"""
TURNS = 'kind = "inter-turn", phase = "a", turns = 3'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("torque_pu", "torqe_pu", "load.torqe_pu: unknown key. Did you mean torque_pu?"),
        ("turns = 3", "turn = 3", "classes[1].fault.turn: unknown key. Did you mean turns?"),
        ("turns = 3", "turns = 200", "classes[1].fault.turns: 200 is more than the machine's 180"),
        ("turns = 3", "turns = 1.5", "classes[1].fault.turns: 1.5 is not a whole number"),
        ("turns = 3", "turns = 3, resistance_ohm = -1", "resistance_ohm: -1 must be at least 0"),
        ("turns = 3", "turns = 3, fraction = 0.1", "give either turns or fraction"),
        ("turns = 3", "turns = 3, start_s = 0.2", "start_s: 0.2 is not within the recording's 0.2 s"),
        ("turns = 3", "turns = 3, start_s = 0.1, end_s = [0.05, 0.15]", "can fall before start_s"),
        ("turns = 3", "turns = 3, factor = 2", "fault.factor: inter-turn takes"),
        ('"a"', '"d"', "fault.phase: 'd' is unknown. Choose from a, b, c."),
        ("inter-turn", "interturn", "classes[1].fault.kind: should be 'inter-turn'"),
        (TURNS, 'kind = "field-open"', "field-open is a fault of synchronous machines"),
        (TURNS, 'kind = "phase-to-phase", phases = "ab"', "a loop that has no impedance"),
        ("0.5", "{ min = 1, max = 0 }", "load.torque_pu: min 1 is more than max 0"),
        ("0.5", "{ low = 0, high = 1 }", "write a range as { min = 1, max = 2 }"),
        ("0.5", "nan", "nan is not a finite number"),
        ("0.5", '"0,5"', "'0,5' is not a number"),
        ("0.5", "[]", "at least one choice"),
        ("0.5", "9", "Recording 0 (class 'healthy', frequency_hz = 50, torque_pu = 9) can't carry its load"),
        ("0.5", "0.5\nspeed_rpm = 1450", "load.torque_pu: this is for a free shaft"),
        ('3kw"', '3k"', "machine.preset: 'induction-3k' is unknown. Did you mean induction-3kw?"),
        ('3kw"', '3kw"\nrated_speed_rpm = 1500', "a little below a synchronous speed"),
        ('3kw"', '3kw"\nrated_current_a = 2', "carry only 1386 VA"),
        ('3kw"', '3kw"\nrated_current_a = 4.7', "too high for an induction motor"),
        ('3kw"', '3kw"\ncircuit.lls_h = -0.001', "machine.circuit.lls_h: -0.001 must be more than 0"),
        ('3kw"', '3kw"\ncircuit.lls_h = 5.8', "no machine has more leakage"),
        ('3kw"', '3kw"\ncircuit.lmd_h = 0.1', "machine.circuit.lmd_h: induction machines take"),
        ('3kw"', '3kw"\nrated_power_w = 3', "Give it in watts"),
        ('3kw"', '3kw"\ncircuit.lm_h = 172', "Give it in henries"),
        ('"mains"', '"mains"\ndc_bus_v = 600', "supply.dc_bus_v: this is an inverter's key"),
        ('"ic"', '"i_field"', "an induction machine has no i_field"),
        ('"ic"]', '"ic"]\nduration_s = 3000', "the limit is 25,000,000 values"),
        ('"short"', '"healthy"', "'healthy' is used twice"),
        ("recordings = 4", "recordings = 900000000", "GB are free"),
        ("recordings = 4", 'extends = "motor.toml"', "extends itself"),
        ("[load]", "[simulation]\nstep_s = 0.001\n[load]", "needs at least 50 steps"),
        pytest.param(RECIPE, "", "machine: this key is required", id="empty"),
        ("[load]", "[load", "is not valid TOML"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(command, tmp_path, old, new, message):
    (tmp_path / "motor.toml").write_text(RECIPE.replace(old, new))
    result = command("generate", tmp_path / "motor.toml", "-o", tmp_path / "out.h5")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["motor.toml"]


def test_a_preset_of_another_power_gets_its_own_circuit(caplog):
    plate = {"preset": "induction-5hp", "rated_power_w": 15_000, "rated_current_a": 29}
    currents = simulate(plate, load={"torque_pu": 1})["ia"]
    assert currents.std() == pytest.approx(29, rel=0.02)
    simulate({"preset": "induction-5hp", "rated_current_a": 29})
    assert "the nameplate says 29 A" in caplog.text


def test_a_short_that_would_make_the_current_control_oscillate_is_refused():
    def share_above_800_hz(resistance_ohm):
        fault = {"kind": "phase-to-phase", "phases": "ab", "resistance_ohm": resistance_ohm, "start_s": 0.01}
        supply = {"kind": "averaged", "control": "foc", "frequency_hz": 30}
        current = simulate("induction-3kw", fault, supply=supply, load={"torque_pu": 0.3})["ia"][-1000:]
        power = np.abs(np.fft.rfft(current)) ** 2
        return power[80:].sum() / power.sum()

    assert share_above_800_hz(40) < 0.01
    with pytest.raises(InputError, match="oscillate"):
        share_above_800_hz(30)


def test_a_missing_recipe_is_named():
    with pytest.raises(InputError, match=r"Did you mean quickstart\?"):
        load_recipe("quikstart")
    with pytest.raises(InputError, match=r"nowhere\.toml: No such file"):
        load_recipe("nowhere.toml")


def test_a_delta_has_no_neutral():
    recipe = {"extends": "synchronous-faults", "machine": {"connection": "delta"}}
    with pytest.raises(InputError, match=r"classes\[3\].fault.kind: a delta has no neutral"):
        load_recipe(recipe)


def test_a_recipe_saved_on_windows_with_capitals_is_the_same(tmp_path):
    typed = RECIPE.replace('"a"', '"A"').replace('"ia"', '"Ia"').replace("inter-turn", "Inter-Turn")
    (tmp_path / "motor.toml").write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(tmp_path / "motor.toml") == load_recipe(tomllib.loads(RECIPE))


@pytest.mark.parametrize("name", list(RECIPES))
def test_a_recipe_survives_json_and_its_own_header(name):
    recipe = load_recipe({"extends": name, "supply": {"harmonics": {5: [0.01, 0.02]}}})
    assert load_recipe(json.loads(recipe.model_dump_json())) == recipe
    assert load_recipe(tomllib.loads(recipe_header(recipe).recipe)) == recipe


def test_labels_may_be_numbers_and_have_one_spelling():
    classes = [{"label": 0}, {"label": "de\u0301faut", "fault": {"kind": "open-phase", "phase": "a"}}]
    recipe = load_recipe({"extends": "quickstart", "classes": classes})
    assert [entry.label for entry in recipe.classes] == ["0", "d\u00e9faut"]


def test_every_built_in_file_begins_with_its_summary():
    assert all(path.read_text().startswith("# ") for path in [*RECIPES.values(), *MACHINES.values()])


def test_identity_follows_the_content_and_not_the_name(tmp_path):
    (tmp_path / "copy.toml").write_text(RECIPES["quickstart"].read_text())
    assert recipe_identity(tmp_path / "copy.toml") == recipe_identity("quickstart")
    assert recipe_identity(load_recipe("quickstart", seed=1)) != recipe_identity("quickstart")


def test_identity_covers_the_simulators_source_and_needs_no_numba():
    script = """
import sys
from statorbench.simulator import identity
identity.recipe_identity("quickstart")
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    imported = {
        (package, module)
        for file in DECIDING
        for package, module in re.findall(r"from statorbench\.(\w+)\.(\w+) import", file.read_text("utf-8"))
    }
    left_out = imported - {(file.parent.name, file.stem) for file in DECIDING}
    assert {module for _, module in left_out} == {"errors", "files", "kernel", "loading", "schema", "storage"}


def test_the_manual_names_every_key():
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text("utf-8")
    schema = Recipe.model_json_schema()
    tables = [
        schema,
        *(table for name, table in schema["$defs"].items() if name not in ("Range", "Split", "PerPhase")),
    ]
    keys = {key for table in tables for key in table["properties"]}
    assert {key for key in keys if not re.search(rf"[`\[.]{key}[`\]]", page)} == set()
