"""Waiting for the card, with a stand-in for its events."""

import itertools
from types import SimpleNamespace

import pytest

from warplab.gpu import KernelFault

card = pytest.importorskip("warplab.gpu.card", reason="needs CuPy")


def wait(monkeypatch, last_status):
    """The event is not ready twice, and then has `last_status` for good."""
    statuses = itertools.chain([card.NOT_READY] * 2, itertools.repeat(last_status))

    def synchronize():
        if last_status:
            raise card.runtime.CUDARuntimeError(last_status)

    monkeypatch.setattr(card.runtime, "eventQuery", lambda pointer: next(statuses))
    card.wait(0.5, SimpleNamespace(ptr=1, record=lambda: None, synchronize=synchronize))
    return "finished"


def test_a_kernel_that_ends_is_waited_for(monkeypatch):
    assert wait(monkeypatch, 0) == "finished"


@pytest.mark.parametrize(("status", "kind"), [(700, "out-of-bounds"), (716, "misaligned"), (600, "timeout")])
def test_only_a_kernel_that_is_still_running_times_out(monkeypatch, status, kind):
    with pytest.raises(KernelFault) as raised:
        wait(monkeypatch, status)
    assert raised.value.finding.kind == kind
