"""From the fit to the recipe's ranges for the machine and its load."""

import math

from statorbench.simulator.calibration.drafts import Draft, around, between, rounded
from statorbench.simulator.calibration.fitting import Fit
from statorbench.simulator.calibration.twin import Twin
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.recipe import Load

FLUX_DRIFT, MOST_FLUX_DOUBT = 0.04, 0.2  # saturation moves the no-load current by more than the voltage
RESISTANCE_DRIFT = 0.15  # 40 K either way
LEAKAGE_DOUBT = 0.1
WINDING_DRIFT = 0.001
LOAD_DRIFT_PU = 0.1
LOAD_SLACK = 0.02


def describe_motor(draft: Draft, twin: Twin, fit: Fit) -> None:
    """Write the fitted values as ranges, and widen the circuit's others."""
    machine = twin.recipe.machine
    if machine.spread == 0:
        for key, value in twin.circuit.items():
            if key.endswith("_ohm"):
                draft.assume(f"machine.circuit.{key}", _about(value, RESISTANCE_DRIFT), "cold to warm")
            elif key.startswith("ll"):
                draft.assume(f"machine.circuit.{key}", _about(value, LEAKAGE_DOUBT), "typical of the size")
    path, value = twin.flux(fit.values)
    # A uniform range of this half-width has the fit's own standard deviation.
    doubt = min(max(math.sqrt(3) * fit.sigmas["flux"], FLUX_DRIFT), MOST_FLUX_DOUBT)
    draft.set(path, _about(value, doubt), f"fitted: {value:.3g}, from the current")
    for phase, turns in twin.turns(fit.values).items():
        span = between(turns - WINDING_DRIFT, turns + WINDING_DRIFT)
        draft.set(f"machine.phase_turns_pu.{phase}", span, "fitted: the standing unbalance")
    _describe_load(draft, twin, [fit.values[f"{index} load"] for index in range(len(twin.found))])


def _about(value: float, share: float) -> dict[str, float]:
    return {end: rounded(number, 3) for end, number in around(value, share).items()}


def _describe_load(draft: Draft, twin: Twin, loads: list[float]) -> None:
    """Keep the loads that the user wants covered, and add those of the recordings."""
    load, path = twin.recipe.load, f"load.{twin.load_key}"
    reason = "fitted: recorded at " + ", ".join(
        f"{each:.3g}" for each in dict.fromkeys(round(x, 2) for x in loads)
    )
    if load == Load():
        draft.set(
            path,
            between(round(max(0, min(loads) - LOAD_DRIFT_PU), 2), round(max(loads) + LOAD_DRIFT_PU, 2)),
            reason,
        )
        return
    stated = getattr(load, twin.load_key) or 0
    low, high = lowest(stated), highest(stated)
    if min(loads) < low - LOAD_SLACK or max(loads) > high + LOAD_SLACK:
        draft.set(path, between(min(low, round(min(loads), 2)), max(high, round(max(loads), 2))), reason)
    else:
        draft.reasons[path] = reason
