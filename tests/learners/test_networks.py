"""The networks against their papers."""

import numpy as np
import pytest
import torch
from torch import nn

from statorbench.learners import LEARNERS, resolve
from statorbench.learners.networks.layers import IntraLink
from statorbench.learners.networks.multiscale import MultiScale
from statorbench.learners.networks.resnet import Conv3x3
from statorbench.learners.networks.skowron import Fold, same_padding
from statorbench.recordings import Ratings, Task

NETWORKS = [name for name, learner in LEARNERS.items() if learner.network]
CHANNELS = ("ia", "ib", "ic", "va", "vb", "vc", "i_field", "speed")
TABLE_I = {"cnn1d": 1.01e6, "cnn-lstm": 1.12e6, "cnn2d-gru": 1.17e6, "bi-resnet": 1.05e6, "resnet18": 11.2e6}


def build(name, channels=8, samples=100, classes=6, device="meta", **settings):
    task = Task(
        channels=(*CHANNELS, *map(str, range(channels)))[:channels],
        units=("",) * channels,
        sample_rate_hz=1000,
        samples=samples,
        labels=tuple(map(str, range(classes))),
        ratings=Ratings(current_a=4),
    )
    with torch.device(device):
        return LEARNERS[name].build(task, resolve(name, "paper", settings))


def count(model):
    return sum(weights.numel() for weights in model.parameters())


def layers(model, kind):
    return [layer for layer in model.modules() if isinstance(layer, kind)]


@pytest.mark.parametrize(("name", "published"), TABLE_I.items())
def test_parameter_counts_match_table_i(name, published):
    assert count(build(name)) == pytest.approx(published, rel=0.04)


@pytest.mark.parametrize("name", ["bi-resnet", "cnn1d", "cnn-lstm", "cnn2d-gru"])
def test_intra_links_reach_the_layers_and_add_no_parameters(name):
    models = [build(name, intra_links=n) for n in range(5)]
    assert [{layer.n for layer in layers(model, IntraLink)} for model in models] == [{n} for n in range(5)]
    assert len({count(model) for model in models}) == 1


def test_plain_blocks_have_only_kernels_of_three():
    scales = layers(build("bi-resnet", block="plain"), MultiScale)
    assert [[layer.kernel_size for layer in scale] for scale in scales] == [[(1, 3)] * 4] * 8


def equations_4_and_5(g, n):
    width = g.shape[1]
    x = [None] * width
    for j in reversed(range(width)):
        linked = j % (n + 1) < n and j < width // (n + 1) * (n + 1)
        x[j] = torch.relu(g[:, j] + x[j + 1] if linked else g[:, j])
    return torch.stack(x, dim=1)


def assert_same_with_gradients(ours, reference, inputs):
    torch.testing.assert_close(ours, reference)
    towards = torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(output, inputs, towards) for output in (ours, reference))
    )


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("n", range(5))
def test_intra_link_equals_the_papers_equations(n, training):
    torch.manual_seed(n)
    for width in (1, 3, 7, 32, 60, 61):
        for layout in (torch.contiguous_format, torch.channels_last):
            g = torch.randn(2, width, 3, 5, dtype=torch.double).to(memory_format=layout).requires_grad_()
            assert_same_with_gradients(IntraLink(n).train(training)(g), equations_4_and_5(g, n), [g])


@pytest.mark.parametrize(("batch", "samples"), [(1, 2), (11, 100), (2, 900)])
@pytest.mark.parametrize("layer", [MultiScale(5, 8, (3, 5, 7, 9)), Conv3x3(5, 8), Conv3x3(5, 8, stride=2)])
def test_short_cuts_of_training_equal_plain_convolutions(layer, batch, samples):
    torch.manual_seed(0)
    layer = layer.double().to(memory_format=torch.channels_last)
    x = torch.randn(batch, 5, 1, samples, dtype=torch.double, requires_grad=True)
    assert_same_with_gradients(layer.train()(x), layer.eval()(x), [x, *layer.parameters()])


@pytest.mark.parametrize(
    ("name", "classes", "kernel", "filters", "sizes"),
    [
        ("skowron-cnn1", 6, 3, [30, 60, 90], [(20, 25), (10, 13), (5, 7), (3, 4), (2, 2), (1, 1)]),
        ("skowron-cnn2", 16, 6, [40, 60, 80, 100], [(10, 13), (3, 4), *[(1, 1)] * 6]),
    ],
)
def test_skowron_networks_follow_table_1(name, classes, kernel, filters, sizes):
    model, x, shapes = build(name, 3, 2000, classes, "cpu").eval(), torch.zeros(1, 3, 2000), []
    for layer in model:
        x = layer(x)
        if isinstance(layer, Fold | nn.Conv2d | nn.MaxPool2d):
            shapes.append(tuple(x.shape[1:]))
    assert shapes == [
        (3, 40, 50),
        *((width, *size) for width, size in zip(np.repeat(filters, 2), sizes, strict=True)),
    ]
    with_bias_and_norm = [(a * kernel**2 + 3) * b for a, b in zip([3, *filters], filters, strict=False)]
    assert count(model) == sum(with_bias_and_norm) + (filters[-1] + 1) * classes


@pytest.mark.parametrize(
    ("settings", "kind", "number"),
    [
        *(({"depth": depth}, nn.MaxPool2d, depth) for depth in (1, 2, 4)),
        ({"activation": "tanh"}, nn.Tanh, 3),
        ({"activation": "leaky-relu"}, nn.LeakyReLU, 3),
        ({"activation": "clipped-relu"}, nn.ReLU6, 3),
        ({"activation": "elu"}, nn.ELU, 3),
        *(({"pools": pools}, nn.MaxPool2d, pools) for pools in (1, 2)),
        *(({"pools": pools, "pooling": "average"}, nn.AvgPool2d, pools) for pools in (1, 2, 3)),
        *(({"batch_norms": norms}, nn.BatchNorm2d, norms) for norms in (1, 2)),
        *(({"dense_layers": dense, "dropout": 0}, nn.Linear, dense) for dense in (1, 2, 3)),
    ],
)
def test_settings_reach_every_row_of_table_2(settings, kind, number):
    model = build("skowron-cnn1", 3, 2000, device="cpu", **settings)
    assert len(layers(model, kind)) == number
    assert model(torch.ones(2, 3, 2000)).isfinite().all()


def test_widths_of_table_2():
    model = build("skowron-cnn1", 3, 2000, depth=4, dense_layers=3)
    assert [layer.out_channels for layer in layers(model, nn.Conv2d)] == [30, 60, 90, 120]
    assert [layer.out_features for layer in layers(model, nn.Linear)] == [72, 36, 6]


def test_skowron_divides_currents_by_their_rating_and_standardises_the_rest():
    scaling, signals = build("skowron-cnn1", 4, 50, device="cpu")[0], 9 + 3 * torch.randn(20, 4, 50)
    scaling.adapt(signals)
    torch.testing.assert_close(scaling(signals)[:, :3], signals[:, :3] / 4)
    assert torch.std_mean(scaling(signals)[:, 3]) == pytest.approx((1, 0), abs=1e-4)


@pytest.mark.parametrize("samples", [2, 50, 97, 2000, 10_000])
def test_folding_goes_down_the_columns_and_drops_no_sample(samples):
    folded = Fold(samples)(torch.arange(1.0, samples + 1).view(1, 1, -1))[0, 0].numpy().ravel(order="F")
    assert folded[folded > 0].tolist() == list(range(1, samples + 1))


def test_same_padding_puts_the_odd_pixel_last():
    assert same_padding((40, 13), kernel=3, stride=2)[0].padding == (1, 1, 0, 1)


@pytest.mark.parametrize(("channels", "samples", "classes"), [(1, 50, 2), (11, 51, 17), (2, 10_000, 3)])
@pytest.mark.parametrize("name", NETWORKS)
def test_any_shape(name, channels, samples, classes):
    with torch.no_grad():
        logits = build(name, channels, samples, classes, "cpu").eval()(torch.ones(1, channels, samples))
    assert logits.shape == (1, classes)
    assert logits.isfinite().all()
