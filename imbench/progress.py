"""How a long job says how far it has got. The CLI draws the bar."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called as (stage, done, total). Stages that start with "fetch " count bytes.

`total` is 0 where it is not known.
"""
