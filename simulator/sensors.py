"""From true signals to what the sensors report."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.dataset import Signals
from statorbench.recordings.phasors import space_vector
from statorbench.simulator.draws import Draws
from statorbench.simulator.kernel.layout import Plan
from statorbench.simulator.kernel.noise import normal_quantiles, spoil
from statorbench.simulator.plan import measured_channels
from statorbench.simulator.recipe import ANY_ANGLE, Sensor, Sensors

IDEAL = (1, 0, 0, 0, math.inf)  # gain, offset, noise, resolution, full scale


def draw_sensors(
    sensors: Sensors, plan: Plan, filters: NDArray[np.void], draws: Draws
) -> tuple[NDArray[np.float32], NDArray[np.uint64]]:
    """Fill in the kernel's `filters`, and return each channel's other errors and its seed for noise."""
    errors = np.full((*filters.shape, len(IDEAL)), IDEAL, np.float32)
    seeds = np.zeros(filters.shape, np.uint64)
    for k, channel in enumerate(measured_channels(sensors)):
        derived = channel == "ic" and sensors.current_sensors == 2
        sensor, lag = Sensor() if derived else sensors.of(channel), filters[:, k]
        drawn = {
            key: draws.number(f"{channel}_{key}", value, whole=key == "bits")
            for key, value in sensor
            if value is not None
        }
        switched = plan.pwm and channel in VOLTAGES  # already the step's mean
        if "bandwidth_hz" in drawn:
            z = 2 * math.pi * drawn["bandwidth_hz"] * plan.step_s
            lag["decay"] = np.exp(-z)
            lag["gain"] = 1 - lag["decay"] if switched else 1 + np.expm1(-z) / z
        else:
            lag["gain"] = 0.5 if plan.pwm and not switched else 1
        lag["lag"] = 1 - lag["decay"] - lag["gain"]
        errors[:, k, 0] += drawn.get("gain_error", 0)
        errors[:, k, 1], errors[:, k, 2] = drawn.get("offset", 0), drawn.get("noise", 0)
        errors[:, k, 4] = drawn.get("full_scale", math.inf)
        if "bits" in drawn:
            errors[:, k, 3] = 2 * drawn["full_scale"] / 2 ** drawn["bits"]
        seeds[:, k] = draws.bits(f"{channel} noise")
    if sensors.common_mode != 0:
        draws.number("common_mode", sensors.common_mode, keep=True)
        draws.number("common_mode_angle_deg", ANY_ANGLE)
    return errors, seeds


def add_common_mode(sensors: Sensors, signals: Signals, drawn: pd.DataFrame) -> None:
    """Add the same pick-up to all three currents, in place: a share of the current, at any angle to it."""
    if sensors.common_mode != 0:
        rows = [measured_channels(sensors).index(name) for name in CURRENTS]
        coupling = drawn["common_mode"] * np.exp(1j * np.radians(drawn["common_mode_angle_deg"]))
        signals[:, rows] += (coupling.to_numpy()[:, None] * space_vector(signals[:, rows])).real[:, None]


def measure(
    sensors: Sensors, signals: Signals, errors: NDArray[np.float32], seeds: NDArray[np.uint64]
) -> Signals:
    """Spoil the kernel's output in place, derive channels from what was measured, and return the recipe's."""
    names = measured_channels(sensors)
    for k in np.flatnonzero((errors != IDEAL).any(axis=(0, 2))):
        spoil(signals, int(k), errors[:, k].copy(), seeds[:, k].copy(), normal_quantiles())
    channel = {name: signals[:, k] for k, name in enumerate(names)}
    if sensors.current_sensors == 2 and "ic" in channel:
        channel["ic"][:] = -channel["ia"] - channel["ib"]
    if "cos" in channel:
        currents = signals[:, [names.index(name) for name in CURRENTS]]
        dq = space_vector(currents) / (channel["cos"] + 1j * channel["sin"])
        for name, values in (("id", dq.real), ("iq", dq.imag), ("i0", currents.mean(axis=1))):
            if name in channel:
                channel[name][:] = values
    return np.ascontiguousarray(signals[:, : len(sensors.channels)])
