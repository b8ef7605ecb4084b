import signal
import subprocess
from contextlib import suppress

import pytest

from regimes.flows.prefect_setup import _NO_CALLS_OUT
from regimes.flows.stopping import child, raise_if_stopped, stoppable


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_that_a_library_turns_into_its_own_error_is_still_a_stop(number):
    former = signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt), stoppable():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(number)
        raise RuntimeError("Query interrupted")
    assert signal.getsignal(number) is former
    with pytest.raises(RuntimeError), stoppable():
        raise RuntimeError("the stop is forgotten")


def test_a_swallowed_stop_is_remembered_and_a_second_signal_spares_the_clean_up():
    with stoppable():
        with stoppable(), suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            raise_if_stopped()


def test_the_server_ends_when_its_parent_is_gone(tmp_path):
    options = {"stdout": subprocess.PIPE, "env": {"PREFECT_HOME": str(tmp_path), **_NO_CALLS_OUT}}
    with child("regimes.flows.prefect_server", 0, patience_seconds=1, **options) as server:
        assert server.stdout.readline().strip().isdigit()
        server.stdin.close()  # as the system does when the parent is killed
        assert server.wait(60) == -signal.SIGTERM
