"""One timing job a GPU at a time, across processes and users."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from warplab.errors import NotMeasured

PATIENCE = 600.0

_held: list[str] = []  # the GPUs that this process holds, once for each hold


@contextmanager
def hold(card: str, *, exclusive: bool, patience: float = PATIENCE) -> Iterator[None]:
    """Timing holds the GPU exclusively. Other launches share it, so that they wait for a timing to end.

    A job waits for the GPU inside a turnstile that admits one. So once a timing is there, no more launches
    get past it, and a class whose launches always overlap cannot keep it out.
    """
    if sys.platform == "win32":
        yield
        return
    deadline = time.monotonic() + patience
    with ExitStack() as holding:
        try:
            with ExitStack() as entering:
                if card not in _held:  # a holder must not queue behind a timing that waits for it
                    entering.enter_context(_locked(f"{card}.turnstile", True, deadline))
                holding.enter_context(_locked(f"{card}.lock", exclusive, deadline))
        except BlockingIOError:
            raise NotMeasured(f"Another job has held the GPU for {patience:g} s. Try later.") from None
        _held.append(card)
        holding.callback(_held.remove, card)
        yield


@contextmanager
def _locked(name: str, exclusive: bool, deadline: float) -> Iterator[None]:
    """Raises BlockingIOError at the deadline."""
    import fcntl

    path = Path(tempfile.gettempdir()) / f"warplab-gpu-{name}"
    try:
        # Without O_CREAT first: Linux refuses that flag on another user's file in /tmp.
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o444)
        os.fchmod(descriptor, 0o444)
    try:
        while True:
            try:
                fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)
