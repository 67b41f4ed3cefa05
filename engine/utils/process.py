"""Process-wide tuning for the command line and the dashboard, never for a user's script."""

import atexit
import ctypes
import gc
import os
import platform

DECODER_THREAD_COUNT = min(os.cpu_count() or 1, 8)
LARGE_BLOCK_BYTES = 32_000_000
# Allocations between garbage collections. At Python's default, they take a fifth of start-up.
GC_THRESHOLD = 50_000


def raise_mmap_threshold() -> None:
    """Allocate and free one large block, which raises glibc's dynamic mmap threshold.

    Otherwise glibc unmaps each decoded plane and page-faults the next one in, which costs a sixth
    of the decoding time.
    """
    bytes(LARGE_BLOCK_BYTES)


def release_free_memory() -> None:
    """Collect garbage and, with glibc, return the allocator's free pages to the system.

    glibc otherwise keeps each thread's arena at its largest size.
    """
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def tune_process() -> None:
    """Tune the allocator, the garbage collector and thread pools. Call before importing NumPy.

    Eyewall's matrices are small, so idle OpenBLAS or OpenMP threads would only busy-wait.
    """
    raise_mmap_threshold()
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # skips half a second of garbage collection at exit
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # reuses memory that NumPy freed
