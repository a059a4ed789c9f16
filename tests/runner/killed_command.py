"""The leash command with a stand-in weak model, killed just after its KILL_AT-th write to disk."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

import psutil

from leash.cli import Parts, main
from tests.runner.stand_in import Waiting

HERE, writes = Path.cwd(), 0


def count_writes(event, arguments):
    global writes
    opened = event == "open" and set(arguments[1] or "") & set("wa")
    if (opened or event == "os.rename") and Path(str(arguments[0])).resolve().is_relative_to(HERE):
        writes += 1
        if writes == int(os.environ["KILL_AT"]):
            children = psutil.Process().children(recursive=True)
            print(json.dumps([child.pid for child in children]), flush=True)
            delay_s = float(os.environ["KILL_DELAY_S"])
            threading.Timer(delay_s, os.kill, (os.getpid(), signal.SIGKILL)).start()


if __name__ == "__main__":
    sys.addaudithook(count_writes)
    main(Parts(weak=Waiting(0.002).as_weak()))
