import itertools

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from imbench.adapters.model import SMALL
from imbench.baselines.checkpoint import load_checkpoint
from imbench.baselines.description import END, START
from imbench.baselines.networks.network import TorchBackend
from imbench.baselines.search import UNWRITTEN, attention_maps, encode_alone, read
from imbench.baselines.settings import Decoding

FIVE = Decoding(beams=5, max_tokens=9, length_penalty=1)


@pytest.fixture
def wavering(network):
    """Its hypotheses differ clearly, and end at many lengths."""
    with torch.no_grad():
        network.decoder.head[1].weight.mul_(3)
        network.decoder.head[1].bias[END] += 0.7
    return network


@torch.inference_mode()
def chances(network, ink, tokens):
    backend = TorchBackend(network)
    source, state = backend.begin(*encode_alone(backend, ink))
    return network.decoder(torch.tensor([[START, *tokens]]), source, state)[0][0].log_softmax(-1)


def log_probability(network, ink, tokens):
    return float(chances(network, ink, tokens)[range(len(tokens)), tokens].sum())


def test_one_beam_is_greedy(wavering, inks):
    for ink, (found,) in zip(
        inks, read(TorchBackend(wavering), inks, replace(FIVE, beams=1)), strict=True
    ):
        tokens = []
        while END not in tokens and len(tokens) < FIVE.max_tokens:
            last = chances(wavering, ink, tokens)[-1].index_fill(0, torch.tensor(UNWRITTEN), -99)
            tokens.append(int(last.argmax()))
        assert found.tokens + [END] * (not found.truncated) == tokens


def test_a_row_does_not_depend_on_its_batch_mates(wavering, inks):
    for ink, together in zip(inks, read(TorchBackend(wavering), inks, FIVE), strict=True):
        (alone,) = read(TorchBackend(wavering), [ink], FIVE)
        assert [h.tokens for h in together] == [h.tokens for h in alone]
        assert [h.score for h in together] == pytest.approx([h.score for h in alone], abs=1e-4)


def assert_encodes_each_as_alone(network, inks):
    backend = TorchBackend(network)
    for ink, grid, mask in zip(inks, *backend.encode_each(inks), strict=True):
        own_grid, own_mask = (part[0] for part in encode_alone(backend, ink))
        padding = [(0, big - own) for big, own in zip(grid.shape, own_grid.shape, strict=True)]
        np.testing.assert_allclose(grid, np.pad(own_grid, padding), atol=1e-4)
        np.testing.assert_array_equal(mask, np.pad(own_mask, padding[:2]))


def test_a_gpus_batch_is_encoded_as_each_image_alone(network, inks):
    assert_encodes_each_as_alone(network, inks)


def test_the_plain_encoder_takes_a_batch_at_once_with_the_same_result():
    random = np.random.default_rng(0)
    inks = [random.integers(0, 256, random.integers(9, 70, 2), np.uint8) for _ in range(30)]
    assert_encodes_each_as_alone(load_checkpoint(SMALL).network, inks)


@pytest.mark.parametrize("penalty", [0, 0.7])
def test_a_score_is_the_log_probability_up_to_the_end_and_no_further(wavering, inks, penalty):
    (found,) = read(TorchBackend(wavering), inks[:1], replace(FIVE, length_penalty=penalty))
    assert len({tuple(h.tokens) for h in found}) == len(found)
    assert [h.score for h in found] == sorted((h.score for h in found), reverse=True)
    for hypothesis in found:
        assert min(hypothesis.tokens, default=4) >= 4
        whole = hypothesis.tokens + [END] * (not hypothesis.truncated)
        expected = log_probability(wavering, inks[0], whole) / len(whole) ** penalty
        assert hypothesis.score == pytest.approx(expected, abs=1e-4)


def test_enough_beams_find_every_formula_in_order(tiny, inks):
    network = tiny("resnet-transformer")
    every = [list(t) for n in range(3) for t in itertools.product(range(4, 12), repeat=n)]
    every.sort(key=lambda t: -log_probability(network, inks[0], [*t, END]) / (len(t) + 1))
    (found,) = read(TorchBackend(network), inks[:1], Decoding(beams=600, max_tokens=3))
    assert [hypothesis.tokens for hypothesis in found] == every


@pytest.mark.parametrize(("bias", "length", "truncated"), [(-50, 9, True), (50, 0, False)])
def test_the_limit_is_reported(network, inks, bias, length, truncated):
    network.decoder.head[1].bias.data[END] = bias
    best = read(TorchBackend(network), inks[:1], FIVE)[0][0]
    assert (len(best.tokens), best.truncated) == (length, truncated)


@pytest.mark.parametrize("beams", [1, 5])
def test_weights_that_give_no_numbers_give_a_cut_row(tiny, inks, beams):
    network = tiny("can")
    network.decoder.head[1].bias.data[:] = torch.nan
    ((found,),) = read(TorchBackend(network), inks[:1], replace(FIVE, beams=beams))
    assert (found.tokens, found.truncated) == ([], True)


def test_there_is_one_map_for_each_token(network, inks):
    backend = TorchBackend(network)
    grid, mask = encode_alone(backend, inks[0])
    maps = attention_maps(backend, grid, mask, [4, 5, 6])
    assert maps.sum((1, 2)).tolist() == pytest.approx([1, 1, 1], abs=1e-5)
    assert attention_maps(backend, grid, mask, []).shape == (0, *mask.shape[1:])
