"""The most memory that one window's intermediate results hold at once. Weights aren't counted."""

import json
import tempfile
import tracemalloc
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from statorbench.benchmarks.profiling.timing import example_windows
from statorbench.diagnosis.onnx_runtime import INPUT, OnnxPredictor
from statorbench.diagnosis.predictor import Predictor
from statorbench.learners.predictors import TrainedNetwork
from statorbench.recordings.dataset import Signals


def peak_activation_bytes(predictor: Predictor) -> int:
    """Follow the tensors of one call. A kernel's own scratch space is not among them."""
    window = example_windows(predictor.card.task, 1)
    if isinstance(predictor, OnnxPredictor):
        return _in_onnx_runtime(predictor.content, window)
    if isinstance(predictor, TrainedNetwork):
        return _in_torch(predictor.on("cpu").model, window)
    return _in_numpy(lambda: predictor.probabilities(window))


def _in_torch(network: Any, window: Signals) -> int:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    def storages(tree: Any) -> set[torch.UntypedStorage]:
        return {leaf.untyped_storage() for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)}

    alive = weakref.WeakSet[torch.UntypedStorage]()
    totals = [0]

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **(kwargs or {}))
            alive.update(storages(result) - storages(args))  # a view owns nothing
            totals.append(sum(storage.nbytes() for storage in alive))
            return result

    signals = torch.from_numpy(window)
    with torch.inference_mode(), Watch():  # type: ignore[no-untyped-call]
        network(signals)
    return max(totals)


def _in_onnx_runtime(content: bytes, window: Signals) -> int:
    """Read the graph as the runtime rewrote it, and its trace for the order of the nodes and their sizes."""
    import onnx
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.optimized_model_filepath = str(Path(folder, "rewritten.onnx"))
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "trace"))
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        session.run(None, {INPUT: window})
        events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))
        nodes = {
            f"{node.name}_kernel_time": node
            for node in onnx.load(options.optimized_model_filepath).graph.node
        }
    steps = [
        (nodes[event["name"]], int(event["args"]["output_size"]))
        for event in events
        if event["name"] in nodes
    ]
    last_read = {name: step for step, (node, _) in enumerate(steps) for name in node.input}
    changes = [0] * (len(steps) + 1)
    total = peak = 0
    for step, (node, size) in enumerate(steps):
        total += size + changes[step]
        peak = max(peak, total)
        changes[1 + max(last_read.get(name, step) for name in node.output if name)] -= size
    return peak


def _in_numpy(call: Callable[[], object]) -> int:
    call()  # imports and compilation are no part of it
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
