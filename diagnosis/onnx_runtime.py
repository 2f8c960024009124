"""An exported model, run by ONNX Runtime without PyTorch."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from statorbench.diagnosis.card import parse_card
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.dataset import Signals
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath

INPUT, OUTPUT = "windows", "probabilities"
CARD_KEY = "card"
BATCH_SAMPLES = 16_384  # of all windows in one run; bounds the memory of a large batch
UNREADABLE = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.InvalidProtobuf,
    errors.NoModel,
    errors.NotImplemented,
)


def open_session(content: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """Load an ONNX model for the CPU."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised; don't print them as well
    # An idle pool would otherwise go on spinning, and slow whatever runs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class OnnxPredictor(Predictor):
    """The model in a file that `export` wrote, or in that file's bytes."""

    def __init__(self, model: StrPath | bytes, *, threads: int = 1) -> None:
        source = "The model" if isinstance(model, bytes) else model
        self.content = model if isinstance(model, bytes) else Path(model).read_bytes()
        try:
            self._session = open_session(self.content, threads)
        except UNREADABLE as error:
            raise InputError(f"{source} is not a model that ONNX Runtime can load: {error}") from None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if CARD_KEY not in self.metadata:
            raise InputError(f"{source} has no model card. Write it with `statorbench export`.")
        self.card = parse_card(self.metadata[CARD_KEY], source)
        self._shape = (len(self.card.task.channels), self.card.task.samples)
        self._batch = max(1, BATCH_SAMPLES // self.card.task.samples)

    def probabilities(self, windows: Signals) -> NDArray[np.float32]:
        """Return [batch, class]. Windows of another length than the model's are refused."""
        windows = np.ascontiguousarray(windows, np.float32)
        if windows.shape[1:] != self._shape:
            channels, samples = self._shape
            raise InputError(
                f"The model takes windows of [batch, {channels} channels, {samples} samples], "
                f"not {list(windows.shape)}."
            )
        found = np.empty((len(windows), len(self.card.task.labels)), np.float32)
        for first in range(0, len(windows), self._batch):
            rows = slice(first, first + self._batch)
            found[rows] = self._session.run([OUTPUT], {INPUT: windows[rows]})[0]
        return found
