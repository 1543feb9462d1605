"""Print a command's seconds and peak bytes. Usage: CORES COMMAND... (0 cores means all)

A child's peak memory starts at its parent's, so commands are started from this small process.
"""

import os
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    if cores := int(sys.argv[1]):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    began = time.perf_counter()
    status = subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL).returncode
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - began, peak * (1 if sys.platform == "darwin" else 1024))
    sys.exit(status)
