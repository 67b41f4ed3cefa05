"""Process isolation for native decoders, so that a crash fails only the file that caused it.

One corrupt byte can crash ecCodes or HDF5. After `set_isolation()`, every call that passes them a
user's file runs in a subprocess. By default, as in a script, it runs in the calling process.
"""

# pebble.ProcessPool was measured in place of this module, and rejected. Returning one 0.25-degree
# plane (4 MB) takes it 10 ms at best, against 1.8 ms through the 1 MB pipes used here. Its workers
# also re-execute `__main__`, which under Streamlit is the page script.

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from engine.exceptions import EyewallError
from engine.utils.process import DECODER_THREAD_COUNT, tune_process

DECODE_TIMEOUT_S = 180.0  # corrupt input can also send a decoder into an infinite loop
MAX_CALLS_PER_PROCESS = 20_000  # restarting the process frees whatever a library has leaked
PIPE_BYTES = 1 << 20

type _Response = tuple[Any, Exception | None]  # a call's return value and its exception

# Process-wide, like the native libraries that it guards.
_isolation_enabled = threading.Event()


def set_isolation(enabled: bool = True) -> None:
    """Set whether every `DecoderPool` runs its calls in subprocesses."""
    if enabled:
        _isolation_enabled.set()
    else:
        _isolation_enabled.clear()


class _DecoderProcess:
    """A subprocess that runs one call at a time, and is started on first use."""

    def __init__(self) -> None:
        self._process: Any = None
        self._call_count = 0
        atexit.register(self.close)

    def call_with_restart(self, function: Callable, arguments: tuple) -> _Response:
        """Run `function(*arguments)`, and retry in a new process if a used one dies.

        An earlier file may have corrupted the process, so only a crash of a new process is
        attributed to this call.

        Raises:
            ChildProcessError: If a new process dies or exceeds `DECODE_TIMEOUT_S`.
        """
        if self._call_count:
            with suppress(ChildProcessError):
                return self._call_function(function, arguments)
        return self._call_function(function, arguments)

    def _call_function(self, function: Callable, arguments: tuple) -> _Response:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            pipesize=PIPE_BYTES,
        )
        watchdog = threading.Timer(DECODE_TIMEOUT_S, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            pickle.dump((function, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            response = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.close()
            raise ChildProcessError from error
        finally:
            watchdog.cancel()
        self._call_count += 1
        if self._call_count >= MAX_CALLS_PER_PROCESS:
            self.close()
        return response

    def close(self) -> None:
        process, self._process, self._call_count = self._process, None, 0
        if process:
            with suppress(OSError), process:
                process.kill()


class DecoderPool:
    """A pool of up to `process_count` decoder subprocesses."""

    def __init__(self, process_count: int) -> None:
        self._idle_processes: queue.LifoQueue[_DecoderProcess] = queue.LifoQueue()
        for _ in range(process_count):
            self._idle_processes.put(_DecoderProcess())

    def run[Result](
        self, file: object, function: Callable[..., Result], *arguments: object
    ) -> Result:
        """Return `function(*arguments)`. The function, arguments and result must be picklable.

        Raises:
            EyewallError: Naming `file`, if the call crashes its process or times out.
        """
        if not _isolation_enabled.is_set():
            return function(*arguments)
        process = self._idle_processes.get()
        try:
            result, error = process.call_with_restart(function, arguments)
        except ChildProcessError:
            raise EyewallError(f"{file} is damaged: it crashes or stalls its decoder.") from None
        finally:
            self._idle_processes.put(process)
        if error:
            raise error
        return result


PARALLEL_DECODERS = DecoderPool(DECODER_THREAD_COUNT)
SERIAL_DECODER = DecoderPool(1)  # for NetCDF, whose open files must all be in one process


def _serve_requests() -> None:
    """Run the subprocess: answer pickled calls on stdin until the parent closes it."""
    tune_process()
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # keep libraries' output out of the pipe
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    while requests.peek(1):
        function, arguments = pickle.load(requests)
        response: _Response
        try:
            response = function(*arguments), None
        except Exception as error:
            response = None, error
        pickle.dump(response, responses, pickle.HIGHEST_PROTOCOL)
        responses.flush()


if __name__ == "__main__":
    _serve_requests()
