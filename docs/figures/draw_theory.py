"""Draws the pictures of docs/theory/ into this folder: `python docs/figures/draw_theory.py`."""

from pathlib import Path

from statorbench.recordings.channels import UNITS
from statorbench.recordings.style import figure
from statorbench.simulator import simulate

FOLDER = Path(__file__).parent
INDUCTION, SYNCHRONOUS = "induction-5hp", "synchronous-6kw"
CURRENTS = ["ia", "ib", "ic"]
# For each fault: the machine, the fault's keys, the seconds shown, and what is shown beside the currents.
FAULTS = {
    "inter-turn": (INDUCTION, {"phase": "a", "turns": 10, "resistance_ohm": 0.05}, 0.12, ["i_fault"]),
    "open-phase": (INDUCTION, {"phase": "a"}, 0.12, ["torque"]),
    "phase-to-phase": (INDUCTION, {"phases": "ab", "resistance_ohm": 30}, 0.12, ["i_fault"]),
    "phase-to-neutral": (SYNCHRONOUS, {"phase": "a", "resistance_ohm": 20}, 0.12, ["i_fault"]),
    "high-resistance-joint": (INDUCTION, {"phase": "a", "resistance_ohm": 2}, 0.12, ["torque"]),
    "field-open": (SYNCHRONOUS, {}, 0.3, ["speed"]),
    "field-step": (SYNCHRONOUS, {"factor": 1.6}, 0.3, ["i_field"]),
    "broken-bars": (INDUCTION, {"bars": 3}, 0.9, ["speed"]),
}


def panel(axes, run, channels):
    axes.plot(run.index, run[channels], linewidth=0.8)
    if len(channels) > 1:
        axes.legend(channels, ncols=3, loc="lower left", bbox_to_anchor=(0, 0.97), frameon=False, borderpad=0)
    axes.set(xlabel="time (s)", ylabel=f"{', '.join(channels)} ({UNITS[channels[0]]})")
    axes.margins(x=0)
    axes.ticklabel_format(useOffset=False)


def draw(name, *panels):
    with figure(FOLDER / f"{name}.png", 7, 1.9) as drawn:
        for axes, content in zip(drawn.subplots(1, len(panels)), panels, strict=True):
            panel(axes, *content)


def main():
    for kind, (machine, keys, duration_s, beside) in FAULTS.items():
        fault = {"kind": kind, "start_s": duration_s / 3, **keys}
        load = {"torque_pu": 0.8 if machine == INDUCTION else 0.25}
        run = simulate(
            machine, fault, load=load, sensors={"channels": CURRENTS + beside, "duration_s": duration_s}
        )
        currents = CURRENTS if duration_s < 0.2 else ["ia"]
        draw(f"fault-{kind}", (run, currents), (run, beside))

    sensors = {"channels": ["ia", "speed", "torque"], "duration_s": 0.2}
    run = simulate(INDUCTION, sensors=sensors, simulation={"start": "rest"})
    draw("induction-start", *((run, [channel]) for channel in sensors["channels"]))

    sensors = {"channels": ["id", "iq", "i_field", "speed"], "duration_s": 1}
    step = {"start_s": 0.1, "torque_pu": 0.7}
    run = simulate(SYNCHRONOUS, supply={"excitation_pu": 1.3}, changes=[step], sensors=sensors)
    draw("synchronous-load-step", (run, ["iq"]), (run, ["i_field"]), (run, ["speed"]))

    sensors = {"channels": ["va", "ia"], "duration_s": 0.02, "sample_rate_hz": 200_000}
    supply = {"kind": "pwm", "carrier_hz": 1500, "start_angle_deg": -90}
    run = simulate(INDUCTION, supply=supply, load={"torque_pu": 0.8}, sensors=sensors)
    draw("pwm", (run, ["va"]), (run, ["ia"]))


if __name__ == "__main__":
    main()
