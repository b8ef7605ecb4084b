"""`regimes ARGUMENTS...`, which kills itself with SIGKILL just after the start of its POINTth write or query.

Usage: killed_run.py POINT DELAY ARGUMENTS...    With POINT 0 it runs to the end, and prints the points it passed.
"""

import atexit
import os
import signal
import sys
import threading

from regimes.cli.app import main
from regimes.tasks.warehouse.database import Database

point, delay = int(sys.argv.pop(1)), float(sys.argv.pop(1))
passed = []


def reach(name):
    passed.append(name)
    if len(passed) == point:
        if not delay:
            os.kill(os.getpid(), signal.SIGKILL)
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()


def audit(event, arguments):
    if event in ("shutil.copyfile", "os.rename", "os.remove") and "regimes.duckdb" in str(arguments[0]):
        reach("PUBLISH")


execute = Database.execute
Database.execute = lambda db, statement, **given: (reach(statement.split()[0]), execute(db, statement, **given))[1]
sys.addaudithook(audit)
atexit.register(lambda: print(*passed))
main()
