"""A model stays loaded from one run to the next."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from imbench.adapters.host import Host
from imbench.adapters.lane import Place
from imbench.adapters.model import Model
from imbench.errors import SetupError


class KeptHost(ExitStack):
    """This keeps a model loaded between runs, until it is closed or asked for another model."""

    def __init__(self) -> None:
        super().__init__()
        self._host: Host | None = None
        self._unloadable: list[tuple[Model, SetupError]] = []

    @contextmanager
    def lend(self, model: Model, log: Path, places: Sequence[Place]) -> Iterator[Host]:
        """Use this in place of `Host(...)`. A model that has failed to load is not tried again."""
        for failed, error in self._unloadable:
            if replace(failed, seed=model.seed) == model:
                raise error
        host, self._host = self._host, None
        if not (host and host.take_over(model, log)):
            self.close()
            try:
                host = self.enter_context(Host(model, log, places))
            except SetupError as error:
                self._unloadable.append((model, error))
                raise
        yield host
        # After an error its replicas may be aborted, so only a run that ended well hands it on.
        self._host = host
