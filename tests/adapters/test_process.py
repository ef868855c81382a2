"""No process is left behind, however a run ends."""

import fcntl
import signal
import subprocess
import sys
import time

import pytest

# The worker and its child share a lock, which comes free when both are dead.
ADAPTER = """
import atexit, fcntl, pathlib, re, signal, subprocess
here = pathlib.Path(__file__).parent
lock = open(here / "lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.Popen(["sleep", "120"], pass_fds=[lock.fileno()])
atexit.register(print, "exit handler ran")

def hang_in_native_code():
    (here / "hanging").touch()
    re.match("(a+)+b", "a" * 40)
"""

HOST = """
import signal, sys, threading
from pathlib import Path
from imbench.adapters.host import Host
from imbench.adapters.model import resolve_model
from imbench.manifests.dataset import Sample

# Another thread takes Ctrl-C. So it wakes no wait here, like one that comes just before a wait.
threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

adapter, image, log = sys.argv[1:]
model = resolve_model(adapter, options={}, device=None, batch_size=None, timeout=None, python=None)
try:
    with Host(model, Path(log)) as host:
        list(host.predict([Sample("1", "1", "x", "x", Path(image))]))
finally:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def all_dead(folder):
    with (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_finished_model_exits_in_good_order(host, log, tmp_path):
    with host(ADAPTER + "predict = str"):
        assert not all_dead(tmp_path / "my model")
    assert eventually(lambda: all_dead(tmp_path / "my model"))
    assert "exit handler ran" in log.read_text()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "ending",
    ["hang_in_native_code()", "def predict(image): hang_in_native_code()"],
    ids=["loading", "predicting"],
)
def test_a_stuck_model_dies_with_its_host(adapter, samples, log, how, ending):
    path = adapter(ADAPTER + ending)
    with subprocess.Popen(
        [sys.executable, "-c", HOST, path, samples(1)[0].image, log],
        stderr=subprocess.DEVNULL,
        # A shell starts background jobs, and so perhaps these tests, with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert eventually(path.with_name("hanging").exists)
            assert not all_dead(path.parent)
            process.send_signal(how)
            assert process.wait(30) == -how
        finally:
            process.kill()
    assert eventually(lambda: all_dead(path.parent))
