from dataclasses import dataclass

import pytest

from statorbench import simulator
from statorbench.recordings import Source

SHORT_OHM = 0.6


def classes(**loop):
    shorts = [(phase, percent) for phase in "abc" for percent in (10, 20)]
    return [{"label": "healthy"}] + [
        {
            "label": f"{phase}-{percent}",
            "fault": {"kind": "inter-turn", "phase": phase, "fraction": percent / 100, **loop},
        }
        for phase, percent in shorts
    ]


@dataclass
class HiddenMotor:
    """What the owner knows, and a motor that differs from it in all that calibration fits."""

    nameplate: dict
    truth: dict

    def dataset(self, recordings=7):
        return simulator.simulate_dataset(self.truth | {"recordings": recordings}, jobs=1)

    def record(self, label, spoil=lambda signals: signals):
        dataset = self.dataset()
        header, signals = dataset.header, spoil(dataset.recording(dataset.labels.index(label)))
        return Source(
            f"{label}.csv", header.channels, header.units, header.sample_rate_hz, lambda: iter([signals])
        )


@pytest.fixture(scope="session")
def hidden_motor():
    def make(machine=None, supply=None, torque=(0, 0.1), voltages=False, true_supply=None, true_sensors=None):
        machine = {"preset": "induction-3kw"} | (machine or {})
        channels = ["va", "vb", "vc"] * voltages + ["ia", "ib", "ic"]
        nameplate = {
            "recordings": 350,
            "machine": machine,
            "supply": supply or {},
            "load": {"torque_pu": {"min": torque[0], "max": torque[1]}, "inertia_kgm2": 0.03},
            "sensors": {"channels": channels, "sample_rate_hz": 2000},
            "classes": classes(),
        }
        usual = simulator.estimate_circuit(simulator.load_recipe(nameplate).machine)
        factors = {"lm_h": 0.8, "rs_ohm": 1.2, "lls_h": 1.1}
        circuit = {key: factor * usual[key] for key, factor in factors.items() if key in usual}
        sensors = {
            "current": {"noise": 0.03},
            "ia": {"gain_error": 0.03},
            "ib": {"gain_error": -0.03, "offset": 0.2},
        }
        truth = nameplate | {
            "seed": 7,
            "machine": machine | {"circuit": circuit, "phase_turns_pu": {"b": 1.004}, "friction_pu": 0.03},
            "supply": nameplate["supply"] | (true_supply or {}),
            "sensors": nameplate["sensors"] | sensors | (true_sensors or {}),
            "classes": classes(resistance_ohm=SHORT_OHM),
        }
        return HiddenMotor(nameplate, truth)

    return make
