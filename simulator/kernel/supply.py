"""One step of the source: its control, the mains' distortion and the inverter. See docs/theory/supplies.md."""

import math
from typing import Any

from statorbench.simulator.kernel.lanes import clamp, compiled, rotate, turn
from statorbench.simulator.kernel.layout import Drive, Machine, Plan, Targets

SIN_120 = math.sqrt(3) / 2
DAMPING_MEMORY_S = 0.05  # V/f damping acts on the active current less its mean over this time
JUST_BEFORE = 1e-6  # of a carrier period, so that rounding can't put a peak in the next step


@compiled
def step_supply(drive: Drive, machine: Machine, targets: Targets, harmonics: Any, plan: Plan) -> None:
    """Set the source's voltages at the step's end, and their volt-seconds over it."""
    ramp = clamp(targets.omega - drive.omega_set, -targets.omega_slew, targets.omega_slew)
    drive.omega_set += ramp
    drive.unbalance += clamp(
        targets.unbalance - drive.unbalance, -targets.unbalance_slew, targets.unbalance_slew
    )
    if plan.foc:
        v_d, v_q, omega = control_field(drive, machine)
    else:
        v_d, v_q = min(drive.boost + drive.volts_per_omega * drive.omega_set, drive.v_max), 0.0
        omega = drive.omega_set - 0.5 * ramp
        if plan.damped:
            swing = frame_currents(drive, machine)[0] - drive.i_d
            drive.i_d += plan.step_s / DAMPING_MEMORY_S * swing
            omega -= drive.damping * swing
    drive.turned = plan.step_s * omega
    drive.cos, drive.sin = turn(drive.cos, drive.sin, drive.turned)

    alpha, beta = rotate(v_d, v_q, drive.cos, drive.sin)
    negative_alpha, negative_beta = rotate(alpha, beta, drive.unbalance_cos, drive.unbalance_sin)
    alpha, beta, zero = alpha + drive.unbalance * negative_alpha, beta - drive.unbalance * negative_beta, 0.0
    x, y = rotate(v_d, v_q, drive.cos, drive.sin)
    for k in range(plan.harmonics):
        x, y = rotate(x, y, drive.cos, drive.sin)
        share, sequence = harmonics[k].value, (k + 2) % 3
        if sequence == 0:
            zero += share * x
        else:
            alpha += share * x
            beta += share * y * (1 if sequence == 1 else -1)
    a, b, c = zero + alpha, zero - 0.5 * alpha + SIN_120 * beta, zero - 0.5 * alpha - SIN_120 * beta
    if plan.inverter:
        a, b, c = invert(drive, machine, a, b, c, plan)

    before, now = plan.step_s * plan.lean, plan.step_s * (1 - plan.lean)
    drive.u_a = before * drive.e_a + now * a
    drive.u_b = before * drive.e_b + now * b
    drive.u_c = before * drive.e_c + now * c
    drive.e_a, drive.e_b, drive.e_c = a, b, c


@compiled
def frame_currents(drive: Drive, machine: Machine) -> tuple[float, float]:
    i_alpha = (2 * machine.i_a - machine.i_b - machine.i_c) * (1 / 3)
    return rotate(i_alpha, (machine.i_b - machine.i_c) * (1 / math.sqrt(3)), drive.cos, -drive.sin)


@compiled
def control_field(drive: Drive, machine: Machine) -> tuple[float, float, float]:
    """Return v_d, v_q and the frame's speed, from a speed loop around two current loops."""
    i_d, i_q = frame_currents(drive, machine)
    drive.i_d += drive.sampling * (i_d - drive.i_d)
    drive.i_q += drive.sampling * (i_q - drive.i_q)

    error = drive.omega_set - machine.omega
    wanted = drive.speed_integral + drive.speed_kp * error
    i_q_set = clamp(wanted, -drive.i_q_max, drive.i_q_max)
    # What a limit cuts off is taken from the integral, so that it can't wind up.
    drive.speed_integral += drive.speed_ki * error + (i_q_set - wanted)

    error_d, error_q = drive.i_d_set - drive.i_d, i_q_set - drive.i_q
    v_d, v_q = drive.d_integral + drive.current_kp * error_d, drive.q_integral + drive.current_kp * error_q
    scale = drive.v_max / max(math.sqrt(v_d * v_d + v_q * v_q), drive.v_max)
    drive.d_integral += drive.current_ki * error_d + (scale - 1) * v_d
    drive.q_integral += drive.current_ki * error_q + (scale - 1) * v_q
    return scale * v_d, scale * v_q, machine.omega + drive.slip_gain * drive.i_q


@compiled
def invert(
    drive: Drive, machine: Machine, a: float, b: float, c: float, plan: Plan
) -> tuple[float, float, float]:
    """Return what a two-level inverter makes of three references, measured from its outputs' mean."""
    shift = 0.5 * (drive.bus - max(a, max(b, c)) - min(a, min(b, c)))  # space-vector modulation
    a, b, c = (
        leg(drive, a + shift, machine.i_a),
        leg(drive, b + shift, machine.i_b),
        leg(drive, c + shift, machine.i_c),
    )
    if plan.pwm:
        start, end = drive.carrier, drive.carrier + drive.carrier_step
        duty, volts = 1 / drive.bus, drive.bus / drive.carrier_step
        a = volts * on_time(start, end, a * duty)
        b = volts * on_time(start, end, b * duty)
        c = volts * on_time(start, end, c * duty)
        wrapped = end > 1 - JUST_BEFORE
        drive.sampling = wrapped + (start < 0.5 - JUST_BEFORE) * (end > 0.5 - JUST_BEFORE)
        drive.carrier = end - wrapped
    mean = (a + b + c) * (1 / 3)
    return a - mean, b - mean, c - mean


@compiled
def leg(drive: Drive, reference: float, current: float) -> float:
    """Return a leg's mean voltage over a carrier period. Dead time takes a fixed part against the current."""
    lost = drive.dead_volts * clamp(current * drive.inverse_dead_band, -1.0, 1.0)
    return clamp(reference - lost, 0.0, drive.bus)


@compiled
def on_time(start: float, end: float, duty: float) -> float:
    """Return how long a centred pulse is on between two carrier phases, which may span two periods."""
    rise = 0.5 * (1 - duty)
    return clamp(end - rise, 0.0, duty) - clamp(start - rise, 0.0, duty) + clamp(end - 1 - rise, 0.0, duty)
