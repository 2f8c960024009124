"""The standard channels and their units."""

from collections.abc import Sequence

VOLTAGES = ("va", "vb", "vc")
CURRENTS = ("ia", "ib", "ic")
# The current in the fault itself: stored as the truth, never shown to a learner.
TRUTH = "i_fault"

UNITS = {
    **dict.fromkeys(VOLTAGES, "V"),
    **dict.fromkeys((*CURRENTS, "id", "iq", "i0", "i_field", TRUTH), "A"),
    "speed": "rad/s",
    "torque": "N m",
}


def find_phases(channels: Sequence[str], phases: Sequence[str]) -> list[int] | None:
    """Return where the three `phases` stand among `channels`, or None if one is missing."""
    return [channels.index(name) for name in phases] if set(phases) <= set(channels) else None
