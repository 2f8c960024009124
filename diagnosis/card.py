"""The model card: the one JSON that a saved and an exported model both carry."""

from typing import Any

from statorbench.recordings.schema import Strict
from statorbench.recordings.task import Task

FORMAT_VERSION = 1


class Card(Strict):
    """What a model is, what it reads, and how its output becomes a verdict."""

    format_version: int = FORMAT_VERSION
    learner: str
    settings: dict[str, Any]
    task: Task
    temperature: float = 1.0  # divides the logits
