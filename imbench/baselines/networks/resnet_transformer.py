"""`resnet-transformer`: a ResNet with 2-D sine positions, and a pre-norm Transformer decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from imbench.baselines.description import Vocabulary
from imbench.baselines.networks.network import Decoder, Source, State, mix_in, sines
from imbench.baselines.networks.resnet import OnResNet
from imbench.baselines.networks.trail import Trail
from imbench.baselines.settings import Shape
from imbench.errors import InputError


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        self.scale = (width // self.heads) ** -0.5
        self.own = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.cells = nn.Linear(width, 2 * width)
        self.from_text = nn.Linear(width, width)
        self.from_image = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, shape.hidden),
            nn.GELU(),
            nn.Linear(shape.hidden, width),
        )
        self.drop = nn.Dropout(shape.dropout)

    def split(self, x: Tensor, parts: int) -> tuple[Tensor, ...]:
        """From (B, L, parts * width) to `parts` of (B, heads, L, width / heads)."""
        return x.view(*x.shape[:2], parts, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()

    def recall(self, x: Tensor) -> Tensor:
        """Attend to the text, from every place of (B, T, width) at once."""
        own = self.split(self.own(x), 3)
        read = F.scaled_dot_product_attention(own[0], own[1], own[2], is_causal=True)
        after: Tensor = x + self.drop(self.from_text(read.transpose(1, 2).flatten(2)))
        return after

    def recall_one(self, x: Tensor, past: State) -> tuple[Tensor, State]:
        """One place (B, K, width). `past` is keys and values, (B, K, heads, T, width / heads)."""
        query, *new = self.own(x).view(*x.shape[:2], 3 * self.heads, 1, -1).split(self.heads, 2)
        past = [torch.cat(both, dim=3) for both in zip(past, new, strict=True)]
        read = (query * self.scale @ past[0].mT).softmax(-1) @ past[1]
        return x + self.drop(self.from_text(read.reshape(x.shape))), past

    def scores(self, x: Tensor, keys: Tensor, barrier: Tensor) -> Tensor:
        """(B, heads, T, N). Hypotheses look as if they were places, so the keys are held once."""
        (query,) = self.split(self.query(x), 1)
        scores: Tensor = query * self.scale @ keys + barrier
        return scores

    def take(self, x: Tensor, attention: Tensor, values: Tensor) -> Tensor:
        x = x + self.drop(self.from_image((attention @ values).transpose(1, 2).flatten(2)))
        after: Tensor = x + self.drop(self.feed(x))
        return after


class TransformerDecoder(Decoder):
    """Its attention is the mean of the last layer's heads.

    With a trail it is that of the first layer, which leaves the marks that lead every layer.
    """

    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary, shape.width)
        tokens, self.sines = len(vocabulary), shape.sines
        self.embed = nn.Embedding(tokens, shape.width)
        self.layers = [Layer(shape) for _ in range(shape.layers)]
        self.stack = nn.ModuleList(self.layers)
        self.head = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, tokens))
        self.trail = Trail(shape.width) if shape.trail else None

    def begin(self, grid: Tensor, mask: Tensor) -> tuple[Source, State]:
        source, state = [torch.where(mask, 0.0, -torch.inf).flatten(1)[:, None, None]], []
        for layer in self.layers:
            keys, values = layer.split(layer.cells(grid.flatten(1, 2)), 2)
            # The keys are turned once here. onnxruntime would turn them again at each step.
            source += [keys.mT.contiguous(), values.contiguous()]
            state += [part[:, None, :, :0] for part in (keys, values)]
        tables, marks = self.trail.begin(mask) if self.trail else ([], [])
        place = torch.zeros_like(mask[:, :1, 0], dtype=torch.long)
        return [*source, *tables], [*state, *marks, place]

    def step(self, tokens: Tensor, source: Source, state: State) -> tuple[Tensor, Tensor, State]:
        place = state[-1][0, :1]
        x, after = self.embed(tokens) + sines(place, self.embed.embedding_dim, self.sines), []
        marks, lead, looks = [], None, []
        for i, layer in enumerate(self.layers):
            x, past = layer.recall_one(x, state[2 * i : 2 * i + 2])
            if self.trail and i == 0:
                plan = self.trail.plan(layer.query[0](x), source[-2:])
                lead, *marks = self.trail(plan, source[-2:], *state[-3:-1])
            x, attention = self._look(i, x, source, lead)
            after += past
            looks.append(attention)
        looked = looks[0 if self.trail else -1].mean(1)
        trail = [*marks, looked] if self.trail else []
        return self.head(x), looked, [*after, *trail, state[-1] + 1]

    def forward(
        self, tokens: Tensor, source: Source, state: State, forcing: float = 1
    ) -> tuple[Tensor, Tensor]:
        if forcing < 1:  # The guesses come from a first pass over the true tokens.
            with torch.no_grad():
                guesses = self(tokens, source, state)[0].argmax(-1)
            tokens = mix_in(tokens, torch.cat([tokens[:, :1], guesses[:, :-1]], dim=1), forcing)
        places = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.embed(tokens) + sines(places, self.embed.embedding_dim, self.sines)
        lead = looked = None
        for i, layer in enumerate(self.layers):
            x = layer.recall(x)
            if self.trail and i == 0:
                lead, looked = self._follow(self.trail, x, source, *state[-3:-1])
                x = layer.take(x, looked, source[2])
            else:
                x, attention = self._look(i, x, source, lead)
        return self.head(x), (attention if looked is None else looked).mean(1)

    def _look(
        self, i: int, x: Tensor, source: Source, lead: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Attend to the image in layer `i`, with the trail's scores (B, T, N) added if any."""
        layer = self.layers[i]
        scores = layer.scores(x, source[2 * i + 1], source[0])
        attention = (scores if lead is None else scores + lead[:, None]).softmax(-1)
        return layer.take(x, attention, source[2 * i + 2]), attention

    def _follow(
        self, trail: Trail, x: Tensor, source: Source, marks: Tensor, looked: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the trail's scores and the first layer's attention, which alone go in turn."""
        layer, tables, leads, looks = self.layers[0], source[-2:], [], []
        plans = [torch.split(part, 1, dim=1) for part in trail.plan(layer.query[0](x), tables)]
        scores = layer.scores(x, source[1], source[0]).unbind(2)
        for own, plan in zip(scores, zip(*plans, strict=True), strict=True):
            lead, marks = trail(plan, tables, marks, looked)
            leads.append(lead)
            looks.append((own + lead).softmax(-1))
            looked = looks[-1].mean(1, keepdim=True)
        return torch.cat(leads, dim=1), torch.stack(looks, dim=2)


class ResNetTransformer(OnResNet):
    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__(shape)
        if shape.coarse:
            raise InputError("[network]: `coarse` is for the recurrent decoders only.")
        if shape.width % shape.heads:
            raise InputError("[network]: `width` must be a multiple of `heads`.")
        self.decoder = TransformerDecoder(shape, vocabulary)
