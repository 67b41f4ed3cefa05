"""Running `eyewall`: in this process, which is quick, or in its own."""

import io
import logging
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from engine.cli.main import main


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


def run_cli(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2))
    code = 0
    with (
        mock.patch.object(sys, "argv", ["eyewall", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit_error:
            code = exit_error.code or 0
            if isinstance(code, str):
                print(code, file=err)
                code = 1
        finally:
            logging.getLogger("eyewall").handlers.clear()
            logging.getLogger("eyewall").setLevel(logging.NOTSET)
    return CommandResult(code, *(stream.detach().getvalue().decode() for stream in (out, err)))


def build_command(*arguments):
    return [sys.executable, "-m", "engine", *map(str, arguments)]


def run_python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
