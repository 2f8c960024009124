"""Finding the twin's most probable values: least squares on the fundamentals, with a prior on each unknown."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from statorbench.recordings.errors import InputError, located
from statorbench.recordings.phasors import Real
from statorbench.simulator.calibration.measuring import Measurement
from statorbench.simulator.calibration.twin import FARTHEST_AXIS_DEG, Twin, Values

logger = logging.getLogger(__name__)
# How closely a recording tells each figure, and the twin can be expected to follow it.
SIZE_SIGMA, UNBALANCE_SIGMA, POWER_ANGLE_SIGMA, VOLTAGE_UNBALANCE_SIGMA = 0.005, 0.001, 0.02, 0.0005
CONTROLLED_VOLTAGE_SIGMA = 0.05  # under current control, the voltage follows from the whole circuit
MOST_EVALUATIONS = 20
STALLED = 1e4
POOR_SIZE, WRONG_SIZE = 0.03, 0.2
UNUSUAL_FLUX = math.log(1.6)
UNUSUAL_AXIS_DEG = 35
WRONG_SUPPLY = 0.02  # the V-/V+ that would have to be there, unrecorded, for a label to be right
FAINTEST_LOOP = 40  # times the winding's own impedance


@dataclass(frozen=True)
class Fit:
    values: Values
    sigmas: Values
    simulated: list[Measurement]


def fit(twin: Twin) -> Fit:
    """Return the values that best explain all recordings at once, or refuse a recording that none explain."""
    names, unknowns = list(twin.unknowns), list(twin.unknowns.values())
    centre, sigma, low, high, step = (
        np.array([getattr(each, field) for each in unknowns])
        for field in ("centre", "sigma", "low", "high", "step")
    )
    start = np.array([each.centre if each.start is None else each.start for each in unknowns])
    controlled = twin.recipe.supply.control == "foc"

    def simulate(x: Real) -> list[Measurement]:
        values = dict(zip(names, x.tolist(), strict=True))
        return [twin.simulate(index, values) for index in range(len(twin.found))]

    def residuals(x: Real) -> Real:
        pairs = zip(simulate(x), twin.found, strict=True)
        return np.concatenate([*(_misfit(*pair, controlled) for pair in pairs), (x - centre) / sigma])

    with located("The recipe's motor can't be simulated at the recordings' frequency"):
        count = len(residuals(start))

    def guarded(x: Real) -> Real:
        try:
            return residuals(x)
        except InputError:  # the search went where the motor stalls
            return np.full(count, STALLED)

    def jacobian(x: Real) -> Real:
        here = guarded(x)
        return np.column_stack([(guarded(x + move) - here) / move.sum() for move in np.diag(step)])

    found = least_squares(
        guarded, start, jacobian, (low, high), x_scale=step, ftol=0.005, xtol=None, max_nfev=MOST_EVALUATIONS
    )
    sigmas = np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))
    values, doubts = (dict(zip(names, each.tolist(), strict=True)) for each in (found.x, sigmas))
    result = Fit(values, doubts, simulate(found.x))
    for index, measured in enumerate(twin.found):
        with located(measured.name):
            _check(twin, result, index)
    if abs(flux := result.values["flux"]) > UNUSUAL_FLUX:
        logger.warning(
            "%s came out %.2g times its usual value. Check --scale, and that load.%s covers the recordings.",
            *(twin.flux(result.values)[0], math.exp(flux), twin.load_key),
        )
    return result


def _misfit(simulated: Measurement, measured: Measurement, controlled: bool) -> Real:
    unbalance = (simulated.currents.unbalance - measured.currents.unbalance) / UNBALANCE_SIGMA
    misfit = [
        math.log(simulated.currents.size / measured.currents.size) / SIZE_SIGMA,
        unbalance.real,
        unbalance.imag,
    ]
    if simulated.voltages and measured.voltages:
        ratio = np.log(simulated.voltages.typical.positive / measured.voltages.typical.positive)
        unbalance = (simulated.voltages.unbalance - measured.voltages.unbalance) / VOLTAGE_UNBALANCE_SIGMA
        misfit += [ratio.real / (CONTROLLED_VOLTAGE_SIGMA if controlled else SIZE_SIGMA)]
        misfit += [ratio.imag / POWER_ANGLE_SIGMA, unbalance.real, unbalance.imag]
    return np.array(misfit)


def _check(twin: Twin, result: Fit, index: int) -> None:
    measured, simulated, fault = twin.found[index], result.simulated[index], twin.faults[index]
    values, amps = result.values, [each.currents.size / math.sqrt(2) for each in (measured, simulated)]
    if measured.voltages and simulated.voltages:
        volts = [each.size * math.sqrt(1.5) for each in (measured.voltages, simulated.voltages)]
        if abs(math.log(volts[0] / volts[1])) > WRONG_SIZE / 2 and twin.recipe.supply.control != "foc":
            raise InputError(
                f"the line voltage is {volts[0]:.3g} V, and the recipe's supply comes no nearer than {volts[1]:.3g} V. "
                "Check --scale and supply.voltage_v, and that va, vb and vc are measured to neutral."
            )
    gap = abs(math.log(amps[0] / amps[1]))
    if gap > WRONG_SIZE:
        raise InputError(
            f"the motor draws {amps[0]:.3g} A, and the recipe's comes no nearer than {amps[1]:.3g} A. "
            f"Check --scale, the nameplate, and load.{twin.load_key}."
        )
    if gap > POOR_SIZE:
        logger.warning(
            "%s: the motor draws %.3g A, and its twin %.3g A. Check the recipe's load.", measured.name, *amps
        )
    if not fault:
        return
    supply = complex(values.get(f"{index} unbalance_x", 0), values.get(f"{index} unbalance_y", 0))
    missed = abs(simulated.currents.unbalance - measured.currents.unbalance)
    loop = twin.loops(values).get(fault["kind"])
    axis_deg = abs(loop.axis_deg) if loop else 0
    if (
        (not measured.voltages and abs(supply) > WRONG_SUPPLY)
        or axis_deg > FARTHEST_AXIS_DEG - 1
        or missed > max(0.01, abs(measured.currents.unbalance) / 3)
        or (loop and fault["kind"] == "inter-turn" and abs(loop.extra) > FAINTEST_LOOP * abs(loop.own))
    ):
        raise InputError(
            f"no fault of class {measured.label!r} explains {measured.currents.summary()}. "
            "Check the label, and which channel is which phase."
        )
    if axis_deg > UNUSUAL_AXIS_DEG:
        logger.warning(
            "%s: the shorted turns seem to lie %.0f degrees off their phase's axis. Check the label's phase.",
            *(measured.name, axis_deg),
        )
