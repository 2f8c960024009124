"""The keys of a recipe. docs/recipes.md explains them, and checks.py relates them to each other."""

import math
import unicodedata
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from statorbench.recordings.channels import CURRENTS, UNITS
from statorbench.recordings.errors import suggest
from statorbench.recordings.header import Split
from statorbench.recordings.schema import Strict
from statorbench.simulator.draws import Count, Drawn, NonNegative, Number, Positive, Range, highest, within

PHASES = ("a", "b", "c")
PAIRS = ("ab", "bc", "ca")
ANY_ANGLE = Range(min=0, max=360)


def _names(*known: str, **aliases: str) -> Any:
    """Return a validator for one name or a list of names, in any letter case."""

    def check(value: Any) -> tuple[str, ...]:
        given = value if isinstance(value, list | tuple) else [value]
        names = tuple(aliases.get(name, name) for name in (str(item).strip().lower() for item in given))
        for name in names or ("",):
            if name not in known:
                raise ValueError(f"{name!r} is unknown. {suggest(name, known)}")
        return names

    return BeforeValidator(check)


FaultKind = Literal[
    "inter-turn",
    "open-phase",
    "phase-to-phase",
    "phase-to-neutral",
    "high-resistance-joint",
    "field-open",
    "field-step",
    "broken-bars",
]
Share = Annotated[Drawn, within(0, 0.5)]
NearOne = Annotated[Drawn, within(0.5, 2)]
Frequency = Annotated[Drawn, within(0, 2000)]
Torque = Annotated[Drawn, within(-10, 10)]
OneSpelling = AfterValidator(lambda text: unicodedata.normalize("NFC", text))
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Circuit(Strict):
    """Values of one winding, with the rotor's referred to it. Those left out come from the nameplate."""

    rs_ohm: Positive | None = None
    lls_h: Positive | None = None
    inertia_kgm2: Positive | None = None
    rr_ohm: Positive | None = None
    llr_h: Positive | None = None
    lm_h: Positive | None = None
    lmd_h: Positive | None = None
    lmq_h: Positive | None = None
    rfd_ohm: Positive | None = None
    llfd_h: Positive | None = None
    rkd_ohm: Positive | None = None
    llkd_h: Positive | None = None
    rkq_ohm: Positive | None = None
    llkq_h: Positive | None = None


class PerPhase(Strict):
    a: NearOne = 1
    b: NearOne = 1
    c: NearOne = 1


class Machine(Strict):
    kind: Annotated[Literal["induction", "synchronous"], Lower]
    connection: Annotated[Literal["star", "star-grounded", "delta"], Lower] = "star"
    rated_power_w: PositiveFloat
    rated_voltage_v: PositiveFloat
    rated_current_a: PositiveFloat
    rated_frequency_hz: float = Field(gt=0, le=2000)
    rated_speed_rpm: PositiveFloat
    turns_per_phase: int | None = Field(default=None, ge=2)
    rotor_bars: int = Field(default=28, ge=6)
    open_circuit_field_current_a: Positive | None = None
    friction_pu: Share = 0
    spread: Share = 0
    asymmetry: Share = 0
    phase_turns_pu: PerPhase = PerPhase()
    phase_resistance_pu: PerPhase = PerPhase()
    circuit: Circuit = Circuit()

    @property
    def synchronous(self) -> bool:
        return self.kind == "synchronous"

    @property
    def pole_pairs(self) -> int:
        ratio = 60 * self.rated_frequency_hz / self.rated_speed_rpm
        return round(ratio) if self.synchronous else math.floor(ratio)

    @property
    def rated_omega(self) -> float:
        """The rated supply's angular frequency, in rad/s."""
        return 2 * math.pi * self.rated_frequency_hz

    @property
    def rated_slip(self) -> float:
        return 1 - self.pole_pairs * self.rated_speed_rpm / (60 * self.rated_frequency_hz)

    @property
    def rated_torque_nm(self) -> float:
        return self.rated_power_w / (self.rated_speed_rpm * math.pi / 30)

    @property
    def peak_voltage_v(self) -> float:
        """The rated voltage from line to neutral, at its peak."""
        return self.rated_voltage_v * math.sqrt(2 / 3)

    @property
    def peak_current_a(self) -> float:
        return self.rated_current_a * math.sqrt(2)

    @property
    def impedance_ratio(self) -> int:
        """A winding's impedance over that of the equivalent star."""
        return 3 if self.connection == "delta" else 1

    @property
    def base_ohm(self) -> float:
        """One winding's rated voltage over its rated current."""
        return self.impedance_ratio * self.peak_voltage_v / self.peak_current_a


class Supply(Strict):
    kind: Annotated[Literal["mains", "averaged", "pwm"], Lower] = "mains"
    frequency_hz: Frequency | None = None
    voltage_v: NonNegative | None = None
    start_angle_deg: Number | None = None
    resistance_ohm: NonNegative = 0
    inductance_h: NonNegative = 0
    unbalance: Share = 0
    unbalance_angle_deg: Number = ANY_ANGLE
    harmonics: dict[Annotated[int, Field(ge=2, le=25)], Annotated[Drawn, within(-0.5, 0.5)]] = Field(
        default={}
    )
    excitation_pu: NonNegative = 1
    control: Annotated[Literal["vf", "foc"], Lower] = "vf"
    dc_bus_v: Positive | None = None
    carrier_hz: Annotated[Drawn, within(250, 50_000)] = 5000
    dead_time_s: NonNegative = 0
    boost_pu: Share | None = None
    damping_pu: Share = 0
    current_limit_pu: Positive = 1.5
    current_bandwidth_hz: Annotated[Drawn, within(10, 2000)] = 200
    speed_bandwidth_hz: Annotated[Drawn, within(0.5, 200)] = 5


class Load(Strict):
    torque_pu: Torque = 0
    fan_pu: Annotated[Drawn, within(0, 10)] = 0
    inertia_kgm2: NonNegative = 0
    speed_rpm: Number | None = None
    angle_deg: Number | None = None

    @property
    def held(self) -> bool:
        return self.speed_rpm is not None or self.angle_deg is not None


class Change(Strict):
    """New set points during a recording, the same for every class."""

    start_s: NonNegative
    every_s: Positive | None = None
    ramp_s: NonNegative = 0
    torque_pu: Torque | None = None
    frequency_hz: Frequency | None = None
    unbalance: Share | None = None


class Sensor(Strict):
    """A sensor's errors. Offset, noise (rms) and full scale are in the channel's unit."""

    gain_error: Annotated[Drawn, within(-0.9, 1)] | None = None
    offset: Number | None = None
    noise: NonNegative | None = None
    bandwidth_hz: Annotated[Drawn, within(1, 1e9)] | None = None
    full_scale: Positive | None = None
    bits: Annotated[Drawn, within(2, 24, whole=True)] | None = None


class Sensors(Strict):
    channels: Annotated[tuple[str, ...], _names(*UNITS)] = CURRENTS
    sample_rate_hz: float = Field(default=10_000, ge=1, le=2e6)
    duration_s: float = Field(default=0.2, gt=0, le=3600)
    current_sensors: Literal[2, 3] = 3
    common_mode: Share = 0
    voltage: Sensor = Sensor()
    current: Sensor = Sensor()
    va: Sensor = Sensor()
    vb: Sensor = Sensor()
    vc: Sensor = Sensor()
    ia: Sensor = Sensor()
    ib: Sensor = Sensor()
    ic: Sensor = Sensor()
    i_field: Sensor = Sensor()
    speed: Sensor = Sensor()
    torque: Sensor = Sensor()

    @property
    def samples(self) -> int:
        return round(self.duration_s * self.sample_rate_hz)

    def of(self, channel: str) -> Sensor:
        """Return a channel's errors: its own keys, and for the rest those of its kind."""
        own: Sensor = getattr(self, channel, Sensor())
        shared = self.current if channel in CURRENTS else self.voltage if channel[0] == "v" else own
        return shared.model_copy(update={key: value for key, value in own if value is not None})


class Fault(Strict):
    kind: Annotated[FaultKind, Lower]
    phase: Annotated[tuple[str, ...], _names(*PHASES)] | None = None
    phases: Annotated[tuple[str, ...], _names(*PAIRS, ba="ab", cb="bc", ac="ca")] | None = None
    turns: Count | None = None
    fraction: Annotated[Drawn, within(0, 1, open_ends=True)] | None = None
    resistance_ohm: NonNegative | None = None
    inductance_h: NonNegative | None = None
    axis_deg: Annotated[Drawn, within(-90, 90)] | None = None
    factor: Annotated[Drawn, within(0, 10)] | None = None
    bars: Count | None = None
    start_s: Number | None = None
    end_s: Positive | None = None
    duration_s: Positive | None = None
    every_s: Positive | None = None


class Class(Strict):
    label: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True), OneSpelling]
    fault: Annotated[
        tuple[Fault, ...],
        BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    ] = ()


class Simulation(Strict):
    start: Annotated[Literal["steady", "rest"], Lower] = "steady"
    step_s: float | None = Field(default=None, ge=1e-7, le=1e-3)
    settle_s: NonNegativeFloat = Field(default=0, le=600)


class Recipe(Strict):
    """All that decides a simulated dataset. Get one from `load_recipe`."""

    seed: int = Field(default=0, ge=0)
    recordings: int = Field(ge=1, le=10**9)
    machines: int | None = Field(default=None, ge=1)
    window_ms: PositiveFloat | None = None
    split: Split = Split()
    machine: Machine
    supply: Supply = Supply()
    load: Load = Load()
    changes: tuple[Change, ...] = ()
    sensors: Sensors = Sensors()
    simulation: Simulation = Simulation()
    classes: tuple[Class, ...] = Field(min_length=1)

    @property
    def frequency_hz(self) -> Drawn:
        """The supply's frequency at the start."""
        given = self.supply.frequency_hz
        return self.machine.rated_frequency_hz if given is None else given

    @property
    def top_frequency_hz(self) -> float:
        return max(map(highest, [self.frequency_hz, *(change.frequency_hz or 0 for change in self.changes)]))

    @property
    def from_rest(self) -> bool:
        return self.simulation.start == "rest"

    @property
    def can_stall(self) -> bool:
        """Whether the shaft is free, and has an operating point to lose."""
        return not (self.load.held or self.from_rest)
