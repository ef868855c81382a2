import pytest
import torch
from torch.nn import functional as F

from imbench.baselines import ARCHITECTURES
from imbench.baselines.description import END, PAD, SPECIAL, START
from imbench.baselines.ink import canvas
from imbench.baselines.networks import build_network
from imbench.baselines.networks.network import TorchBackend, grid_positions
from imbench.baselines.networks.recurrent import AttentionWeights
from imbench.baselines.networks.trail import Trail
from imbench.baselines.search import encode_alone
from imbench.baselines.settings import Shape, choose_settings

TOKENS = torch.tensor([[START, 4, 5, 6, 7, 8]])


def begin(network, ink):
    return network.decoder.begin(*network.encode(*map(torch.tensor, canvas([ink], network.stride))))


def logits_of(network, *arguments):
    return network.decoder(*arguments)[0]


@pytest.mark.parametrize("forcing", [1, 0.5])
def test_no_place_sees_a_later_token(network, inks, forcing):
    def logits(tokens):
        torch.manual_seed(0)
        return logits_of(network, tokens, *begin(network, inks[0]), forcing)

    changed = torch.cat([TOKENS[:, :3], TOKENS[:, 3:] + 2], dim=1)
    before, after = logits(TOKENS), logits(changed)
    assert torch.equal(before[:, :3], after[:, :3])
    assert forcing < 1 or not torch.allclose(before[:, 3], after[:, 3])


def test_without_teacher_forcing_a_recurrent_decoder_reads_only_its_own_guesses(tiny, inks):
    network = tiny("resnet-lstm")
    free = logits_of(network, TOKENS, *begin(network, inks[0]), 0)
    guesses = torch.cat([TOKENS[:, :1], free.argmax(-1)[:, :-1]], dim=1)
    torch.testing.assert_close(free, logits_of(network, guesses, *begin(network, inks[0])))


def test_cached_steps_give_the_logits_of_training(network, inks):
    for module in network.modules():
        if isinstance(module, Trail):  # Untrained, it would add nothing.
            torch.nn.init.normal_(module.worth.weight, std=0.2)
    source, state = begin(network, inks[0])
    whole, looks = network.decoder(TOKENS, source, state)
    for at, token in enumerate(TOKENS.split(1, dim=1)):
        logits, attention, state = network.decoder.step(token, source, state)
        torch.testing.assert_close(logits[:, 0], whole[:, at], atol=1e-4, rtol=0)
        torch.testing.assert_close(attention[:, 0], looks[:, at], atol=1e-4, rtol=0)


@torch.inference_mode()
def test_padded_cells_get_no_attention_and_change_nothing(network, inks):
    grid, mask = map(torch.tensor, encode_alone(TorchBackend(network), inks[1]))
    padded = F.pad(grid, (0, 0, 0, 5, 0, 4), value=9), F.pad(mask, (0, 5, 0, 4))
    source, state = network.decoder.begin(*padded)
    _, attention, _ = network.decoder.step(TOKENS[:, :1], source, state)
    assert attention[0, 0, padded[1].flatten()].sum() == pytest.approx(1, abs=1e-5)
    assert not attention[0, 0, ~padded[1].flatten()].any()
    alone = logits_of(network, TOKENS, *network.decoder.begin(grid, mask))
    torch.testing.assert_close(logits_of(network, TOKENS, source, state), alone, atol=1e-4, rtol=0)


def test_padded_tokens_add_no_loss(network, inks):
    batch = list(map(torch.tensor, canvas(inks[:1], network.stride)))
    targets = torch.tensor([[4, 5, END]])
    padded = F.pad(targets, (0, 4), value=PAD)
    torch.testing.assert_close(
        network.loss(*batch, padded, 0.1, 1, 1), network.loss(*batch, targets, 0.1, 1, 1)
    )


def test_every_weight_learns(network, inks):
    targets = torch.tensor([[4, 5, END], [6, END, PAD]])
    network.train().loss(
        *map(torch.tensor, canvas(inks[:2], network.stride)), targets, guidance=1
    ).backward()
    idle = [name for name, weight in network.named_parameters() if weight.grad is None]
    assert not idle
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


def test_the_row_lstms_do_not_read_padding_first(tiny):
    network, ink = tiny("im2markup"), torch.rand(1, 1, 16, 40)
    sizes = torch.tensor([[16, 64]])
    short, _ = network.encode(F.pad(ink, (0, 88)), sizes)
    long, _ = network.encode(F.pad(ink, (0, 216)), sizes)
    torch.testing.assert_close(short[:, :, :8], long[:, :, :8])


def test_half_of_a_position_tells_the_row_and_half_the_column():
    places = grid_positions(torch.zeros(1, 3, 5, 16))
    assert (places[:, :1, :8] == places[..., :8]).all()
    assert (places[:1, :, 8:] == places[..., 8:]).all()
    assert len(places.flatten(0, 1).unique(dim=0)) == 15


@pytest.mark.parametrize("architecture", ["resnet-lstm", "resnet-transformer", "can"])
def test_ink_changes_the_cell_where_it_lies(tiny, architecture):
    network, blank = tiny(architecture), torch.zeros(1, 1, 48, 96)
    ink, sizes = blank.clone(), torch.tensor([[48, 96]])
    ink[..., 6:14, 70:78] = 1
    change = (network.encode(ink, sizes)[0] - network.encode(blank, sizes)[0]).norm(dim=-1)
    row, column = divmod(int(change.argmax()), 12)
    assert row <= 2 and 8 <= column <= 10


def test_coarse_to_fine_weighs_the_group_and_then_the_cell():
    focus = AttentionWeights(Shape(coarse=2, hidden=4), 4)
    grid, mask = torch.randn(1, 3, 5, 4), torch.ones(1, 3, 5, dtype=torch.bool)
    scores, query = torch.randn(3, 5), torch.randn(4)
    weights = focus(scores.view(1, 1, 15), query[None, None], focus.begin(grid, mask)).view(3, 5)
    groups = [(slice(r, r + 2), slice(c, c + 2)) for r in (0, 2) for c in (0, 2, 4)]
    keys = focus.keys(torch.stack([grid[0][group].mean((0, 1)) for group in groups]))
    for group, share in zip(groups, (keys @ query / 2).softmax(0), strict=True):
        within = scores[group].flatten().softmax(0)
        torch.testing.assert_close(weights[group].flatten(), share * within)


def test_the_guide_draws_attention_along_the_ink(tiny):
    guide, ink = tiny("resnet-lstm").decoder.guide, torch.zeros(1, 1, 8, 80)
    ink[..., 8:16] = ink[..., 64:72] = 1
    given = ink, torch.zeros(1, 1, 10, 32), torch.ones(1, 1, 10, dtype=torch.bool)

    def loss(*cells):
        return guide(*given, torch.tensor([[4, 5]]), F.one_hot(torch.tensor([cells]), 10))

    assert loss(1, 8) < min(loss(8, 1), loss(2, 7)) - 4


@pytest.mark.parametrize("column", [3, 50])
def test_a_trail_scores_an_offset_alike_anywhere(column):
    trail = Trail(4)
    trail.gates.bias.data.fill_(99)
    # From the last symbol: two columns on, and one row up.
    trail.worth.bias.data.view(2, 12, 7)[0, 7, 2] = 1
    tables, (marks, _) = trail.begin(torch.ones(1, 5, 60, dtype=torch.bool))
    looked, expected = torch.zeros(2, 5, 60)
    looked[2, column] = expected[1, column + 2] = 1
    plan = trail.plan(torch.zeros(1, 1, 4), tables)
    scores, marks = trail(plan, tables, marks, looked.view(1, 1, -1))
    torch.testing.assert_close(scores.view(5, 60), expected)
    torch.testing.assert_close(marks[0, 0], torch.stack([looked, looked]))


def test_can_counts_only_symbols_that_leave_ink():
    network = build_network(choose_settings("can", "cpu"), (*SPECIAL, "x", "^", "2"))
    targets = torch.tensor([[4, 5, 6, 4, END, PAD]])
    right = torch.tensor([0, 0, 0, 0, 2.0, 0, 1]).expand(1, 2, 7)
    assert network.decoder.extra_loss([right], targets) == 0
    assert network.decoder.extra_loss([right + 2], targets) == pytest.approx(3 * 1.5)


@pytest.mark.parametrize(
    ("architecture", "stride"), list(zip(ARCHITECTURES, (8, 32, 16, 16), strict=True))
)
def test_the_standard_presets_run(architecture, stride, inks):
    network = build_network(choose_settings(architecture, "standard"), (*SPECIAL, "x")).eval()
    assert network.stride == stride
    assert network.loss(
        *map(torch.tensor, canvas(inks[:2], stride)), torch.tensor([[4, END]] * 2)
    ).isfinite()
