"""Runs an example, and adds its peak resident set to the key=value pairs of its last line.

The figure is never below this interpreter's own, which the child has before exec.
"""

import resource
import subprocess
import sys

if __name__ == "__main__":
    done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=False)
    peak = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    sys.stdout.buffer.write(done.stdout.rstrip() + f" resident_bytes={peak}\n".encode())
    sys.exit(done.returncode if done.returncode >= 0 else 128 - done.returncode)
