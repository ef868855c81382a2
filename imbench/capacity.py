"""How many cores and how much memory this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import current_process
from pathlib import Path

_WORKER_BYTES = 400_000_000
"""A worker and its TeX are expected to need at most this much memory."""
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Count the cores that this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_cgroup_numbers("", "cpu.max"),
        *_cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def most_workers(jobs: int | None) -> int:
    """Say how many workers the cores and the free memory allow, and `jobs` if it is given."""
    if current_process().daemon:
        return 1  # This is already one worker of a pool, such as a DataLoader's.
    limits = [
        *_cgroup_numbers("", "memory.max", "memory.stat:anon"),
        *_cgroup_numbers("memory", "memory.limit_in_bytes", "memory.stat:total_rss"),
    ]
    free = [limit - used for limit, used in limits]
    with suppress(OSError, ValueError):
        free.append(1024 * _number_after("MemAvailable:", Path("/proc/meminfo")))
    # Under torchrun, each rank on this machine starts a pool of its own.
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    pools = max(1, int(ranks)) if ranks.isdecimal() else 1
    by_memory = (size // _WORKER_BYTES // pools for size in free)
    cores = usable_cores()
    return max(1, min([min(jobs, cores) if jobs else cores // pools, *by_memory]))


def _cgroup_numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """Read the files of this process's control group, and of each above it that sets a limit.

    Version 2 of control groups has the controller "". `FILE:KEY` is one line of a file.
    """
    root = _ALL_GROUPS / controller
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                for folder in Path(group.lstrip("/"), "-").parents:
                    # No limit is written as "max" or -1.
                    with suppress(OSError, ValueError):
                        numbers = [n for name in files for n in _numbers(root / folder, name)]
                        if numbers[0] > 0:
                            yield numbers


def _numbers(folder: Path, name: str) -> list[int]:
    file, _, key = name.partition(":")
    if key:
        return [_number_after(key, folder / file)]
    return list(map(int, (folder / file).read_text().split()))


def _number_after(key: str, path: Path) -> int:
    words = path.read_text().split()
    return int(words[words.index(key) + 1])
