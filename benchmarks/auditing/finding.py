"""The outcome of one check."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """What a check found. `figures` holds only what JSON can, and is empty where the check doesn't apply."""

    check: str
    flagged: bool
    message: str
    figures: dict[str, Any] = field(default_factory=dict)
