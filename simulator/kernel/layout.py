"""What the kernel knows of one recording: rows of float64, named by the classes here.

NumPy fills the rows, and the kernel lays WIDTH of them side by side. All values are those of the equivalent
star, in SI units, at their peak. Angles and speeds are electrical.
"""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

WIDTH = 8  # recordings in one SIMD block
SUBSTEPS = 8  # of a step just after a switch
TILE = 16  # samples gathered before they are written out: one cache line of float32
FIELD, ROTOR_D, ROTOR_Q, STATOR = range(4)  # the order of the loops; the stator's modes follow the rotor's


class Plan(NamedTuple):
    """What all recordings of a recipe share."""

    step_s: float
    steps_per_sample: int
    lead_steps: int  # before the first sample, for the sensors' filters
    loops: int
    harmonics: int  # orders 2, 3, ...
    sensors: int
    inverter: bool
    pwm: bool
    foc: bool
    damped: bool
    filtered: bool  # the sensors need every step, not only those just before a sample
    voltages: bool
    dq_frame: bool
    lean: float  # how far a step's end lies beyond its mean: 0.5 for smooth voltages, 0 for switched ones


class Machine:
    """Air gap and shaft."""

    inverse_lmd: float
    inverse_lmq: float
    torque_gain: float  # 1.5 p
    inverse_pole_pairs: float
    inverse_inertia: float  # p / J, and 0 for a held shaft
    friction: float  # torque for each rad/s
    fan: float  # torque for each (rad/s)^2
    inverse_creep: float  # below the creep speed, a braking load fades to nothing
    field_scale: float  # amps in the field winding for each amp referred to the stator
    rotor_leakage: float  # places the rotor flux, for an induction machine's dq frame; else 0
    cos: float  # of the rotor's angle
    sin: float
    omega: float
    acceleration: float
    load: float
    torque: float
    psi_d: float  # magnetising flux
    psi_q: float
    psi_alpha: float
    psi_beta: float
    psi_alpha_before: float
    psi_beta_before: float
    i_a: float  # line currents
    i_b: float
    i_c: float


class Drive:
    """The source and its control."""

    boost: float
    volts_per_omega: float
    v_max: float
    damping: float  # rad/s for each amp of swing in the active current
    unbalance_cos: float
    unbalance_sin: float
    bus: float
    dead_volts: float
    inverse_dead_band: float
    carrier_step: float  # in periods
    speed_kp: float
    speed_ki: float  # times the step, as is current_ki
    current_kp: float
    current_ki: float
    i_d_set: float
    i_q_max: float
    slip_gain: float
    cos: float  # of the supply's angle, or the controller's d axis
    sin: float
    turned: float  # by the last step
    omega_set: float
    unbalance: float
    carrier: float
    sampling: float  # 1 when the controller reads the currents
    i_d: float
    i_q: float
    speed_integral: float
    d_integral: float
    q_integral: float
    e_a: float  # source voltages at the step's end
    e_b: float
    e_c: float
    u_a: float  # their volt-seconds over the step
    u_b: float
    u_c: float


class Watch:
    """Tells a stall or a pole slip, and a steady state."""

    angle_limit: float
    slowest: float  # as shares of the set speed
    fastest: float
    cycles_per_step: float
    load_angle: float
    holding: float  # 1 until the machine first loses its operating point
    held_steps: float
    cycles: float
    sum_a: float  # weighted sums over two cycles
    sum_b: float
    sum_square: float
    sum_field: float
    sum_torque: float
    sum_omega: float


class Signals:
    """The true value of each channel that can be recorded."""

    va: float
    vb: float
    vc: float
    ia: float
    ib: float
    ic: float
    i_field: float
    i_fault: float
    speed: float
    torque: float
    cos: float  # of the dq frame
    sin: float


class Value:
    value: float


class Filter:
    """A sensor's first-order lag."""

    decay: float
    gain: float
    lag: float
    level: float
    input: float
    total: float


class Targets:
    """Set points, and the most that each may move in a step."""

    load: float
    load_slew: float
    omega: float
    omega_slew: float
    unbalance: float
    unbalance_slew: float
    field_volt_seconds: float


class Network:
    """The stator as the air gap sees it in one step: i = free current - G psi."""

    g_alpha: float
    g_cross: float
    g_beta: float
    fine_alpha: float  # the same for a substep
    fine_cross: float
    fine_beta: float
    fresh: float  # 1 until the step after a switch, when there is no history to lean on


class Terminal:
    """How one terminal's voltage depends on the sources and the air gap."""

    a: float
    b: float
    c: float
    alpha: float
    beta: float
    flux: float
    change: float


class Loop:
    """A rotor winding, or a mode of the stator's circuit: l dx/dt + r x = v. See circuit.step_weights."""

    x: float
    w: float  # the volt-seconds of v in the last step
    decay: float
    gain: float
    lag: float
    inverse_l: float
    a: float  # its share in each line's current
    b: float
    c: float
    fault: float
    alpha: float  # its turns on the stator's axes
    beta: float
    r_a: float  # its part in each terminal's voltage: r x + l dx/dt
    r_b: float
    r_c: float
    l_a: float
    l_b: float
    l_c: float
    fine_decay: float  # for a substep
    fine_gain: float
    fine_lag: float
    w_sum: float


def record(layout: type) -> np.dtype[np.void]:
    return np.dtype([(name, float) for name in layout.__annotations__])


@cache
def stage_dtype(loops: int) -> np.dtype[np.void]:
    """Return the part of a row that is replaced when a fault switches or a set point changes."""
    parts = [("targets", record(Targets)), ("network", record(Network))]
    return np.dtype([*parts, ("terminals", record(Terminal), 3), ("loops", record(Loop), (loops,))])


@cache
def row_dtype(plan: Plan) -> np.dtype[np.void]:
    parts = [(layout.__name__.lower(), record(layout)) for layout in (Machine, Drive, Watch, Signals)]
    tables = [("harmonics", float, (plan.harmonics,)), ("filters", record(Filter), (plan.sensors,))]
    return np.dtype([*parts, ("stage", stage_dtype(plan.loops)), *tables])


# Where each part of a row begins. The harmonics and the filters follow the loops.
_PARTS = (Machine, Drive, Watch, Signals, Targets, Network, Terminal, Terminal, Terminal)
MACHINE, DRIVE, WATCH, SIGNALS, TARGETS, NETWORK, TERMINALS, _, _, LOOPS = accumulate(
    (len(layout.__annotations__) for layout in _PARTS), initial=0
)
LOOP_SIZE = len(Loop.__annotations__)
