"""A trained network as the bytes of an ONNX file, checked against PyTorch."""

import json
from importlib.metadata import version

import numpy as np
import onnx
import onnx_ir as ir
import torch

from statorbench.diagnosis.onnx_runtime import CARD_KEY, INPUT, OUTPUT, OnnxPredictor, open_session
from statorbench.learners.export import int8
from statorbench.learners.export.folding import fold
from statorbench.learners.export.graph import as_value, serialise
from statorbench.learners.export.operations import count_macs
from statorbench.learners.export.tracing import capture, trace
from statorbench.learners.networks.layers import Standardise
from statorbench.learners.predictors import Trained, TrainedNetwork
from statorbench.recordings.dataset import Signals
from statorbench.recordings.errors import InputError

CHECKED_BATCHES = (1, 7)
TOLERANCE = 1e-4  # of a logit, or of the largest logit where that exceeds 1
FLOAT_SHARES = (0.02, 0.1, 0.3, 0.6, 1.0)  # of the convolutions' work, tried in turn
COVERAGES = (1.0, 0.999, 0.99)
TOLERATED_LOSS = 0.005


def to_onnx(trained: Trained) -> bytes:
    """Return the network with its scaling, temperature and card. Any batch fits it, but only one length."""
    if not isinstance(trained, TrainedNetwork):
        raise InputError(f"{trained.card.learner} is no network, and only networks can be exported to ONNX.")
    network = trained.on("cpu")
    windows = typical_windows(network, max(CHECKED_BATCHES))
    expected = network.logits(windows)
    for convert in (trace, capture):
        try:
            model = convert(network.model, torch.from_numpy(windows))
            fold(model, windows[:1])
            _check(model, windows, expected)
        except Exception as error:  # the exporters and the runtime share no narrower class
            failure = error
        else:
            _add_probabilities(model, network)
            _describe(model, network)
            return serialise(model)
    while failure.__cause__:
        failure = failure.__cause__  # type: ignore[assignment]
    cause = str(failure).strip().partition("\n")[0][:300]
    raise InputError(f"{trained.card.learner} can't be exported to ONNX: {cause}")


def to_int8(content: bytes, windows: Signals, *, search: bool = True) -> bytes:
    """Quantise what `to_onnx` returned, calibrated on training windows.

    The search takes the clipping that changes their probabilities least, and keeps more of the leading layers
    in fp32 while their expected accuracy falls by over half a point. The metadata's `int8_share` is the part
    of the convolutions' work in int8.
    """
    calibration = int8.calibrate(_parse(content), windows)

    def quantised(float_share: float, coverage: float) -> bytes:
        model = _parse(content)
        model.metadata_props["int8_share"] = f"{int8.quantise(model, calibration, float_share, coverage):.4f}"
        return serialise(model)

    if not search:
        return quantised(FLOAT_SHARES[0], COVERAGES[0])
    exact = OnnxPredictor(content).probabilities(windows)
    for share in FLOAT_SHARES:
        files = [quantised(share, coverage) for coverage in COVERAGES]
        found = {file: OnnxPredictor(file).probabilities(windows) for file in dict.fromkeys(files)}
        best = min(found, key=lambda file: np.abs(found[file] - exact).sum())
        # By the exact model's own probabilities: steadier than counting hits, and a toss-up costs nothing.
        chances = exact[np.arange(len(exact)), found[best].argmax(axis=1)]
        if np.mean(exact.max(axis=1) - chances) <= TOLERATED_LOSS:
            break
    return best


def typical_windows(trained: Trained, count: int) -> Signals:
    """Return seeded noise, with each channel's mean and spread in training where the network holds them."""
    task = trained.card.task
    noise = np.random.default_rng(0).standard_normal((count, len(task.channels), task.samples), np.float32)
    for layer in trained.model.modules():
        if isinstance(layer, Standardise) and len(layer.gain) == len(task.channels):
            return np.asarray(noise / layer.gain.numpy() + layer.offset.numpy())
    return noise


def _parse(content: bytes) -> ir.Model:
    return ir.from_proto(onnx.load_from_string(content))


def _check(model: ir.Model, windows: Signals, expected: Signals) -> None:
    """Compare logits, since saturated probabilities would agree whatever went wrong."""
    session = open_session(serialise(model))
    for batch in CHECKED_BATCHES:
        found, wanted = session.run(None, {INPUT: windows[-batch:]})[0], expected[-batch:]
        limit = TOLERANCE * np.abs(wanted).max(initial=1)
        if found.shape != wanted.shape or not np.abs(found - wanted).max() <= limit:
            raise ValueError(f"its graph gives other numbers than PyTorch for a batch of {batch}.")


def _add_probabilities(model: ir.Model, trained: Trained) -> None:
    graph = model.graph
    divide = ir.node("Div", [graph.outputs[0], as_value(graph, np.float32(trained.card.temperature))])
    shape = ir.Shape(["batch", len(trained.card.task.labels)])
    output = ir.Value(name=OUTPUT, type=ir.TensorType(ir.DataType.FLOAT), shape=shape)
    graph.extend([divide, ir.node("Softmax", divide.outputs, {"axis": 1}, outputs=[output])])
    graph.outputs[0] = output


def _describe(model: ir.Model, trained: Trained) -> None:
    task = trained.card.task
    model.producer_name, model.producer_version = "statorbench", version("statorbench")
    for node in model.graph.all_nodes():  # the exporters note source paths here
        node.metadata_props.clear()
        node.doc_string = None
    facts = {
        "channels": task.channels,
        "units": task.units,
        "labels": task.labels,
        "sample_rate_hz": task.sample_rate_hz,
        "parameters": trained.parameters,
        "macs": count_macs(trained.model, task),
    }
    model.metadata_props.update({key: json.dumps(value) for key, value in facts.items()})
    model.metadata_props[CARD_KEY] = trained.card.model_dump_json()
