import os
import subprocess
import sys
import tempfile
import time

import pytest

from warplab.errors import NotMeasured
from warplab.gpu.lock import hold


@pytest.mark.parametrize(("first", "second"), [(True, True), (True, False), (False, True)])
def test_timing_has_the_card_to_itself(first, second, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with (
        hold("a", exclusive=first),
        hold("another card", exclusive=True, patience=0),
        pytest.raises(NotMeasured, match="held the GPU"),
        hold("a", exclusive=second, patience=0.05),
    ):
        pass
    with hold("a", exclusive=False, patience=0), hold("a", exclusive=False, patience=0):
        pass


def test_new_launches_queue_behind_a_timing_that_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def job(arguments):
        code = f"from warplab.gpu.lock import hold\nwith hold('a', {arguments}): pass"
        variables = {**os.environ, "TMPDIR": str(tmp_path)}
        return subprocess.Popen([sys.executable, "-c", code], env=variables, stderr=subprocess.PIPE)

    def is_refused():
        return b"held the GPU" in job("exclusive=False, patience=0.2").communicate()[1]

    with hold("a", exclusive=False):
        assert not is_refused()
        timing = job("exclusive=True, patience=60")
        deadline = time.monotonic() + 30
        while not is_refused():
            assert time.monotonic() < deadline
        with hold("a", exclusive=False, patience=0):  # one that holds the GPU already may finish its work
            assert timing.poll() is None
    assert (timing.communicate()[1], timing.returncode) == (b"", 0)
    assert not is_refused()
