import signal
import sys
from contextlib import suppress

import pytest

from regimes.tasks.home.stop import raise_if_stopped, stoppable
from regimes.tasks.warehouse.database import Database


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


def test_nothing_is_committed_after_a_swallowed_stop():
    with Database(":memory:") as db:
        with stoppable(), pytest.raises(KeyboardInterrupt), db.transaction():
            db.execute("CREATE TABLE doubtful AS SELECT 1")
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
        assert db.rows("SHOW TABLES") == []


def test_a_stop_that_python_cannot_raise_prints_no_traceback(monkeypatch):
    class Dying:
        def __init__(self, last_act):
            self.last_act = last_act

        def __del__(self):
            self.last_act()

    monkeypatch.setattr(sys, "unraisablehook", (reported := []).append)
    with stoppable():
        Dying(lambda: signal.raise_signal(signal.SIGTERM))
        Dying(lambda: 1 / 0)
        with pytest.raises(KeyboardInterrupt):
            raise_if_stopped()
    assert [swallowed.exc_type for swallowed in reported] == [ZeroDivisionError]
