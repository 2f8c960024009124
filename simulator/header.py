"""What a recipe says of its dataset before anything is simulated."""

import tomli_w

from statorbench.recordings.channels import UNITS
from statorbench.recordings.header import Header, Ratings
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.recipe import Recipe


def recipe_header(recipe: Recipe) -> Header:
    """Return the attributes of a recipe's dataset. Its `recipe` is TOML that makes the same dataset again."""
    machine, frequency = recipe.machine, recipe.frequency_hz
    steady = lowest(frequency) == highest(frequency) > 0
    steady &= all(change.frequency_hz is None for change in recipe.changes)
    steady &= machine.synchronous or recipe.supply.control == "vf"  # else the slip adds to it
    held = "load_angle_deg" if machine.synchronous else "speed_rpm"
    return Header(
        sample_rate_hz=recipe.sensors.sample_rate_hz,
        channels=recipe.sensors.channels,
        units=tuple(UNITS[channel] for channel in recipe.sensors.channels),
        healthy_label=next((entry.label for entry in recipe.classes if not entry.fault), None),
        ratings=Ratings(**{key: getattr(machine, f"rated_{key}") for key in Ratings.model_fields}),
        supply_frequency_hz=lowest(frequency) if steady else None,
        operating_point=("frequency_hz", held if recipe.load.held else "torque_pu"),
        window_ms=recipe.window_ms,
        split=recipe.split,
        recipe=tomli_w.dumps(recipe.model_dump(mode="json", exclude_defaults=True)),
    )
