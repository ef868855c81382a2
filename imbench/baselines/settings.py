"""These are the settings of a model and its training. docs/training.md explains each key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, convert

from imbench.baselines import ARCHITECTURES
from imbench.errors import InputError
from imbench.formats.typed import TomlTable, checked, read_toml

FORMAT = 1
_STAGES = Meta(min_length=1, max_length=6)


class Shape(TomlTable, frozen=True):
    channels: Annotated[tuple[Annotated[int, Meta(ge=1, le=4096)], ...], _STAGES] = (64, 128, 256)
    blocks: Annotated[tuple[Annotated[int, Meta(ge=0, le=64)], ...], _STAGES] = (2, 2, 2)
    pool: bool = True
    encoder: Literal["resnet", "plain"] = "resnet"
    sines: Literal["short", "long"] = "short"
    width: Annotated[int, Meta(ge=8, le=4096)] = 256
    embedding: Annotated[int, Meta(ge=1, le=4096)] = 128
    hidden: Annotated[int, Meta(ge=1, le=16384)] = 256
    layers: Annotated[int, Meta(ge=1, le=48)] = 4
    heads: Annotated[int, Meta(ge=1, le=64)] = 8
    coverage: Annotated[int, Meta(ge=1, le=31)] = 11
    trail: bool = False
    coarse: Annotated[int, Meta(ge=0, le=16)] = 0
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.1


class Imaging(TomlTable, frozen=True):
    symbol: Annotated[int, Meta(ge=0, le=512)] = 32
    height: Annotated[int, Meta(ge=0, le=2048)] = 0
    max_height: Annotated[int, Meta(ge=16, le=4096)] = 640
    max_width: Annotated[int, Meta(ge=16, le=8192)] = 2048


class Decoding(TomlTable, frozen=True):
    beams: Annotated[int, Meta(ge=1, le=100)] = 5
    max_tokens: Annotated[int, Meta(ge=1, le=5000)] = 500
    length_penalty: Annotated[float, Meta(ge=0, le=5)] = 1.0


class Selection(TomlTable, frozen=True):
    max_tokens: Annotated[int, Meta(ge=1, le=5000)] = 150
    max_height: Annotated[int, Meta(ge=16, le=8192)] = 8192
    max_width: Annotated[int, Meta(ge=16, le=8192)] = 8192
    min_count: Annotated[int, Meta(ge=1, le=1000)] = 1
    overlap: Literal["drop", "keep"] = "drop"
    validation_rows: Annotated[int, Meta(ge=1, le=1_000_000)] = 1000


class TrainingSettings(TomlTable, frozen=True):
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0
    batch_size: Annotated[int, Meta(ge=1, le=4096)] = 16
    epochs: Annotated[int, Meta(ge=1, le=1_000_000)] = 100
    learning_rate: Annotated[float, Meta(ge=0, le=1)] = 1e-3
    weight_decay: Annotated[float, Meta(ge=0, le=1)] = 0.0
    warmup_steps: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    schedule: Literal["linear", "plateau"] = "linear"
    clip: Annotated[float, Meta(ge=1e-3, le=1e6)] = 5.0
    label_smoothing: Annotated[float, Meta(ge=0, le=0.9)] = 0.0
    teacher_forcing: Annotated[float, Meta(ge=0, le=1)] = 1.0
    teacher_decay: Annotated[float, Meta(ge=0, le=1)] = 1.0
    narrow_first: Annotated[float, Meta(ge=0, le=1)] = 0.0
    guided: Annotated[float, Meta(ge=0, le=1)] = 0.0
    distillation: Annotated[float, Meta(ge=0, le=1)] = 0.5
    augment: Annotated[float, Meta(ge=0, le=1)] = 0.0
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    metric: Literal["token_edit", "exact_match", "bleu", "cer"] = "token_edit"
    validate_every: Annotated[int, Meta(ge=0, le=1_000_000_000)] = 0
    patience: Annotated[int, Meta(ge=1, le=1_000_000)] = 10


class Sections(TomlTable, frozen=True, kw_only=True):
    """These are the tables of a config file."""

    network: Shape = Shape()
    image: Imaging = Imaging()
    decoding: Decoding = Decoding()
    rows: Selection = Selection()
    training: TrainingSettings = TrainingSettings()


class ModelSettings(Sections, frozen=True):
    architecture: str


def choose_settings(
    architecture: str, preset: str, *changes: tuple[Mapping[str, Any], object]
) -> ModelSettings:
    """Apply the preset, then each of `changes`: tables of keys, and where they come from."""
    if architecture not in ARCHITECTURES:
        raise InputError(f"{architecture!r} is none of {', '.join(ARCHITECTURES)}.")
    path = Path(__file__).with_name("presets.toml")
    presets = read_toml(path, FORMAT)
    layers = [(presets.get(preset, {}), path), (presets[architecture][preset], path), *changes]
    merged: dict[str, Any] = {"architecture": architecture}
    for tables, origin in layers:
        checked(tables, Sections, origin)
        for name, table in tables.items():
            merged[name] = merged.get(name, {}) | table
    return convert(merged, ModelSettings)


def read_config(path: Path) -> tuple[dict[str, Any], Path]:
    return {key: table for key, table in read_toml(path, FORMAT).items() if key != "format"}, path
