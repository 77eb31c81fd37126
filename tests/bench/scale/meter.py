"""meter.py COPIES COMMAND...: runs the copies at once, and prints what they and all their processes used.

time(1) would miss the keeper and the recorder, which outlive stint by a moment.
"""

import ctypes
import os
import sys
import time

PR_SET_CHILD_SUBREAPER = 36


def main(copies: int, argv: list[str]) -> int:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("cannot adopt orphans")
    start = time.perf_counter()
    # Through a small process that leaves at once: a child of this one would start from Python's own peak.
    for _ in range(copies):
        os.waitpid(os.posix_spawnp("setsid", ["setsid", "--fork", *argv], os.environ), 0)
    processor, peak_kib, failed = 0.0, 0, False
    while True:
        try:
            _, status, usage = os.wait4(-1, 0)
        except ChildProcessError:
            break
        processor += usage.ru_utime + usage.ru_stime
        peak_kib = max(peak_kib, usage.ru_maxrss)
        failed = failed or status != 0
    print(f"\n{time.perf_counter() - start} {processor} {peak_kib / 1024}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
