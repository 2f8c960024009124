import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from statorbench import learners
from statorbench.benchmarks.profiling import example_task
from statorbench.diagnosis import Card
from statorbench.diagnosis.onnx_runtime import OnnxPredictor
from statorbench.learners.export import conversion, to_int8, to_onnx
from statorbench.learners.networks.layers import IntraLink, Residual, Unsqueeze
from statorbench.recordings import InputError, Preparation, open_public, prepare

NETWORKS = [name for name, learner in learners.LEARNERS.items() if learner.exportable]
TASK = example_task(samples=21, channels=3, classes=3)
NOISE = np.random.default_rng(1).standard_normal((32, 3, 21), np.float32)


def settled(trained, windows):
    """Give every batch norm the statistics of `windows`, and gains of both signs, as training would."""
    generator = torch.Generator().manual_seed(0)
    for layer in trained.model.modules():
        if hasattr(layer, "adapt"):
            layer.adapt(torch.from_numpy(windows))
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1
            if layer.affine:
                nn.init.normal_(layer.weight, 0.5, 0.4, generator)
                nn.init.normal_(layer.bias, 0, 0.3, generator)
    with torch.no_grad():
        trained.model.train()(torch.from_numpy(windows))
    trained.model.eval()
    trained.card = trained.card.model_copy(update={"temperature": 1.7})
    return trained


def own_network(build):
    torch.manual_seed(0)
    network = learners.TrainedNetwork(Card(learner="mine:build", settings={}, task=TASK), build())
    return settled(network, NOISE)


def head():
    return nn.Flatten(), nn.LazyLinear(len(TASK.labels))


def operations(content):
    return [node.op_type for node in onnx.load_from_string(content).graph.node]


def assert_matches(trained, content, windows):
    for batch in (1, 7):
        found = OnnxPredictor(content).probabilities(windows[:batch])
        np.testing.assert_allclose(found, trained.probabilities(windows[:batch]), rtol=0, atol=1e-4)


def assert_int8_is_close(trained, content, windows):
    """The error must be small beside what tells the windows apart."""
    quantised = to_int8(content, windows, search=False)
    onnx.checker.check_model(quantised, full_check=True)
    exact = trained.probabilities(windows)
    error = OnnxPredictor(quantised).probabilities(windows) - exact
    assert np.linalg.norm(error) < 0.4 * np.linalg.norm(exact - exact.mean(axis=0))
    return quantised


@pytest.fixture
def traced_only(monkeypatch):
    """A faulty rewrite must fail here, and not merely send the export down the slow path."""
    monkeypatch.setattr(conversion, "capture", conversion.trace)


@pytest.fixture(scope="module", params=["synthetic", "real"])
def prepared(request, make_dataset):
    if request.param == "synthetic":
        return prepare(make_dataset(samples=50))
    request.getfixturevalue("mirror")
    return prepare(open_public("itsc"), Preparation(window_ms=50, train_windows=32))


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_matches_pytorch(name, prepared):
    trained = settled(learners.untrained(name, prepared.task), prepared.train.signals[:32])
    content = to_onnx(trained)
    onnx.checker.check_model(content, full_check=True)
    assert_matches(trained, content, prepared.test.signals)
    assert_int8_is_close(trained, content, prepared.train.signals[:32])
    assert "BatchNormalization" not in operations(content)


@pytest.mark.parametrize(
    "changes",
    [{"activation": "tanh"}, {"activation": "leaky-relu", "batch_norms": 0}, {"pooling": "average"}],
    ids=str,
)
def test_padding_folds_only_where_it_may(changes, traced_only):
    trained = settled(learners.untrained("skowron-cnn1", TASK, changes), NOISE)
    assert_matches(trained, to_onnx(trained), NOISE)


def test_zeros_that_can_win_a_pool_are_kept(traced_only):
    trained = own_network(lambda: nn.Sequential(Unsqueeze(1), nn.ZeroPad2d(1), nn.MaxPool2d(2), *head()))
    assert_matches(trained, to_onnx(trained), NOISE)


@pytest.mark.parametrize("n", range(5))
def test_intra_links_move_into_the_weights(n, traced_only):
    def block(inputs, outputs):
        body = nn.Sequential(
            nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1)), IntraLink(n), nn.BatchNorm2d(outputs)
        )
        return Residual(body, inputs, outputs)

    trained = own_network(
        lambda: nn.Sequential(
            Unsqueeze(2),
            nn.Conv2d(3, 14, 1),
            nn.ReLU(),
            block(14, 14),
            block(14, 22),
            nn.Conv2d(22, 4, 1),
            *head(),
        )
    )
    content = to_onnx(trained)
    assert_matches(trained, content, NOISE)
    assert "Gather" not in operations(content)
    assert operations(assert_int8_is_close(trained, content, NOISE)).count("Conv") == 1


@settings(max_examples=12)
@given(kernel=st.integers(1, 7), stride=st.integers(1, 4), before=st.integers(0, 4), after=st.integers(0, 4))
def test_trimmed_kernels_give_the_same(kernel, stride, before, after):
    pad = nn.ZeroPad2d((0, 0, before, max(after, kernel - 3 - before)))
    trained = own_network(lambda: nn.Sequential(Unsqueeze(1), pad, nn.Conv2d(1, 2, kernel, stride), *head()))
    assert_matches(trained, to_onnx(trained), NOISE)


class Parallel(nn.ModuleList):
    def forward(self, x):
        return torch.cat([layer(x) for layer in self], dim=1)


def test_narrow_convolutions_merge_with_the_one_that_mixes_them(traced_only):
    def build():
        scales = Parallel(nn.Conv1d(3, 2, kernel, padding=kernel // 2) for kernel in (1, 3, 7))
        return nn.Sequential(scales, nn.BatchNorm1d(6), nn.Conv1d(6, 5, 1), *head())

    trained = own_network(build)
    content = to_onnx(trained)
    assert_matches(trained, content, NOISE)
    assert operations(content).count("Conv") == 1


def test_bi_resnet_stays_in_bytes_from_end_to_end():
    trained = learners.untrained("bi-resnet", TASK)
    quantised = to_int8(to_onnx(trained), NOISE[:2], search=False)
    graph = onnx.load_from_string(quantised).graph
    producers = {node.output[0]: node.op_type for node in graph.node}
    sources = [producers[node.input[0]] for node in graph.node if node.op_type == "QuantizeLinear"]
    assert len(sources) - sources.count("Add") == 1
    weights = [onnx.numpy_helper.to_array(each) for each in graph.initializer]
    largest = max(np.abs(each).max() for each in weights if each.dtype == np.int8)
    assert 2 * 255 * int(largest) < 2**15  # or AVX2 would saturate


def test_layers_that_int8_would_harm_stay_in_fp32():
    def build():
        first, second = nn.Conv1d(3, 2, 1, bias=False), nn.Conv1d(2, 2, 1, bias=False)
        # The answer lies in a small channel beside a large one.
        first.weight.data = torch.tensor([[1e4, 0, 0], [0, 1, 0]])[..., None]
        second.weight.data = torch.tensor([[0, 50.0], [0, -50]])[..., None]
        return nn.Sequential(first, nn.ReLU(), second, *head())

    trained = own_network(build)
    content = to_onnx(trained)
    assert OnnxPredictor(to_int8(content, NOISE, search=False)).metadata["int8_share"] != "0.0000"
    assert_matches(trained, to_int8(content, NOISE), NOISE)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_what_tracing_lacks_is_captured(capfd):
    trained = own_network(lambda: nn.Sequential(Apply(lambda x: torch.fft.rfft(x).abs()), *head()))
    assert_matches(trained, to_onnx(trained), NOISE)
    assert capfd.readouterr().out == ""  # or `profile --json` would be no JSON


def test_a_graph_that_differs_from_pytorch_is_refused(traced_only):
    trained = own_network(lambda: nn.Sequential(Apply(lambda x: x * len(x.tolist())), *head()))
    with pytest.raises(InputError, match="other numbers than PyTorch"):
        to_onnx(trained)


def test_a_classifier_is_refused():
    with pytest.raises(InputError, match="sequence is no network"):
        to_onnx(learners.untrained("sequence", TASK, {"classifier": "discriminant"}))


@pytest.fixture(scope="module")
def trained():
    # Its pooling would take any length without complaint.
    return settled(learners.untrained("cnn1d", TASK), NOISE)


@pytest.fixture(scope="module")
def content(trained):
    return to_onnx(trained)


def test_the_file_describes_itself(trained, content):
    metadata = onnxruntime.InferenceSession(content).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["channels"]) == ["ia", "ib", "ic"]
    assert json.loads(metadata["labels"]) == list(TASK.labels)
    assert float(metadata["sample_rate_hz"]) == 1000
    assert OnnxPredictor(content).card == trained.card


def test_another_length_is_an_error(content):
    longer = np.ones((1, 3, 42), np.float32)
    with pytest.raises(InputError, match="21 samples"):
        OnnxPredictor(content).probabilities(longer)
    with pytest.raises(Exception, match="invalid dimensions"):
        onnxruntime.InferenceSession(content).run(None, {"windows": longer})


@pytest.mark.parametrize("batch", [0, 800])
def test_any_batch_fits(trained, content, batch):
    rows = np.arange(batch) % len(NOISE)
    found = OnnxPredictor(content).probabilities(NOISE[rows])
    np.testing.assert_allclose(found, trained.probabilities(NOISE)[rows], atol=1e-4)


def test_int8_does_not_depend_on_the_batch(content):
    predictor = OnnxPredictor(to_int8(content, NOISE, search=False))
    alone = np.concatenate([predictor.probabilities(window[None]) for window in NOISE])
    np.testing.assert_allclose(predictor.probabilities(NOISE), alone, atol=1e-5)


def test_other_files_are_refused(content, tmp_path):
    foreign = onnx.load_from_string(content)
    del foreign.metadata_props[:]
    with pytest.raises(InputError, match="no model card"):
        OnnxPredictor(foreign.SerializeToString())
    for damaged in (b"", b"time,ia\n0,1\n", content[:1000]):
        (path := tmp_path / "model.onnx").write_bytes(damaged)
        with pytest.raises(InputError, match=r"model\.onnx is not a model"):
            OnnxPredictor(path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_network_on_the_gpu_exports():
    trained = settled(learners.untrained("cnn-lstm", TASK), NOISE)
    assert_matches(trained, to_onnx(trained.on("cuda")), NOISE)
