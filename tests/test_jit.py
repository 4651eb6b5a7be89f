"""Kernels that threads call for the first time."""

import subprocess
import sys

# The first thread is held while it fills numba's table of ufuncs, and the second one then starts.
SCRIPT = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import hepclass.jit, numba

filling = threading.Event()

def hold(frame, *_):
    if frame.f_code.co_filename.endswith("ufunc_db.py") and not filling.is_set():
        if "npyfuncs" in frame.f_locals:
            filling.set()
            time.sleep(2)
        return hold

threading.settrace(hold)
twice = numba.njit(lambda x: 2 * x)
with ThreadPoolExecutor(2) as pool:
    first = pool.submit(twice, 1)
    filling.wait(5)
    print(pool.submit(twice, 2).result(), first.result())
"""


def test_two_threads_may_start_numba_at_once():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False
    )
    assert (done.stdout, done.stderr) == ("4 2\n", "")
