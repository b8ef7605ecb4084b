"""Whether this process has been told to stop."""

import threading

requested = threading.Event()


def raise_if_stopped() -> None:
    """A signal that arrives in a C library's callback is swallowed there."""
    if requested.is_set():
        raise KeyboardInterrupt from None
