import os
from contextlib import closing

import pytest

from imbench import processes
from imbench.processes import ProcessPool, map_on_cores


def test_results_come_in_order_and_an_error_is_raised_in_the_caller():
    assert list(map_on_cores(abs, [-3, -2, -1])) == [3, 2, 1]
    with pytest.raises(ValueError, match="'x'"):
        list(map_on_cores(int, ["1", "x"]))


def test_a_task_that_kills_its_workers_is_left_to_the_caller():
    with closing(ProcessPool(2)) as pool:
        assert list(pool.map(os._exit, [1])) == [None]
        assert list(pool.map(abs, [-1, -2])) == [1, 2]


@pytest.mark.parametrize(
    ("group", "files", "cores", "workers"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "350000 100000"}, 4, 4),
        ("0::/", {"memory.max": "1000000000", "memory.stat": "anon 100000000\nfile 9"}, 16, 2),
        ("0::/", {"memory.max": "max", "memory.stat": "anon 1", "cpu.max": "200000 100000"}, 2, 2),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3, 3),
    ],
)
def test_a_containers_limits_cap_the_workers(tmp_path, monkeypatch, group, files, cores, workers):
    for name, text in {"own": group, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(processes, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(processes, "_ALL_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert (processes.usable_cores(), processes.most_workers(None)) == (cores, workers)
    assert processes.most_workers(1) == 1
