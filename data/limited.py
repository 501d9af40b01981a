"""Set the kernel's limits on this process, then become the shell that runs a command.

Arguments: the command, seconds, bytes of memory, bytes in a file, and processes (0 sets no limit).
"""

import contextlib
import os
import resource
import signal
import sys

seconds, memory, size, processes = map(int, sys.argv[2:])
limits = {"DATA": memory, "FSIZE": size, "NOFILE": 512, "CORE": 0} | ({"NPROC": processes} if processes else {})
for name, most in limits.items():
    with contextlib.suppress(ValueError, OSError):  # the limit in force is lower already
        resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))
with contextlib.suppress(OSError):
    os.nice(10)
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and so by whatever it starts
    signal.signal(ignored, signal.SIG_DFL)
signal.alarm(seconds)  # in case nobody is left to watch the clock
os.execv("/bin/sh", ["sh", "-c", sys.argv[1]])
