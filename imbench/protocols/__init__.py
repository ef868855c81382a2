"""Named, versioned recipes. `imbench --help` lists the built-in ones from here, so it is light."""

from pathlib import Path

# The names of the built-in datasets start so. The others, such as the demo set, use `standard`.
_PROTOCOL_OF_DATA = {
    "im2latex": "icml2017",
    "crohme": "crohme",
    "hme100k": "crohme",
    "mathwriting": "mathwriting",
    "omnidocbench": "omnidocbench",
    "unimer": "unimer",
}


def builtin_protocols() -> dict[str, Path]:
    paths = Path(__file__).with_name("builtin").glob("*.toml")
    return {path.stem: path for path in sorted(paths)}


def own_protocol(dataset: str) -> str:
    """Return the protocol that a built-in dataset is usually scored by."""
    return _PROTOCOL_OF_DATA.get(dataset.partition("-")[0], "standard")
