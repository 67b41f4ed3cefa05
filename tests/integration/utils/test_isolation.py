"""Decoder subprocesses, and files that change or are corrupt while they are read."""

import os
import time

import numpy as np
import psutil
import pytest

import engine
from engine.exceptions import EyewallError, FileChangedError
from engine.formats import eccodes_lock
from engine.formats.exports.field_netcdf import convert_to_dataset
from engine.formats.fields.file_bytes import SEARCH_BLOCK_BYTES, FileBytes
from engine.utils import isolation
from tests.support import grib
from tests.support.storms import make_run, make_straight_storm, write_file

STORM = make_straight_storm(hours=12)
RUN = make_run(STORM, hours=12)


def write_run(directory, suffix, run=RUN):
    path = directory / f"run{suffix}"
    if suffix == ".grib":
        return write_file(directory, path.name, grib.encode_grib(run))
    dataset = convert_to_dataset(run).assign(label=("time", ["step"] * len(run.times)))
    dataset.to_netcdf(path) if suffix == ".nc" else dataset.drop_vars("label").to_zarr(path)
    return path


def list_open_files(directory):
    processes = [psutil.Process(), *psutil.Process().children()]
    return [
        file.path
        for process in processes
        for file in process.open_files()
        if str(directory) in file.path
    ]


def test_decoder_crash_fails_only_its_own_file():
    isolation.set_isolation()
    decoders = isolation.DecoderPool(1)
    first_pid = decoders.run("good.grib", os.getpid)
    with pytest.raises(EyewallError, match=r"bad\.grib is damaged"):
        decoders.run("bad.grib", os.abort)
    assert decoders.run("good.grib", os.getpid) not in (first_pid, os.getpid())


def test_stalled_decoder_times_out(monkeypatch):
    isolation.set_isolation()
    monkeypatch.setattr(isolation, "DECODE_TIMEOUT_S", 0.5)
    with pytest.raises(EyewallError, match="stalls"):
        isolation.DecoderPool(1).run("bad.nc", time.sleep, 600)


def test_process_that_died_while_idle_is_restarted():
    isolation.set_isolation()
    decoders = isolation.DecoderPool(1)
    psutil.Process(decoders.run("first.grib", os.getpid)).kill()
    assert decoders.run("second.grib", abs, -3) == 3


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize("suffix", [".grib", ".nc", ".zarr"])
def test_isolated_decoding_matches_in_process_without_leaking_files(tmp_path, suffix):
    path, winds = write_run(tmp_path, suffix), []
    for isolated in (False, True):
        isolation.set_isolation(isolated)
        os.utime(next(path.rglob("*")) if path.is_dir() else path)
        (run,) = engine.read_runs(path)
        assert not list_open_files(tmp_path)
        winds.append(engine.forecast(run, STORM, save=False).best.wind_ms.tolist())
        assert not list_open_files(tmp_path)
    assert winds[0] == winds[1]


@pytest.mark.parametrize("suffix", [".grib", ".nc"])
def test_file_rewritten_after_indexing_is_rejected(tmp_path, suffix):
    (run,) = engine.read_runs(write_run(tmp_path, suffix))
    write_run(tmp_path, suffix, make_run(STORM, hours=12, seed=5))
    with pytest.raises(FileChangedError, match=f"run{suffix} changed"):
        engine.forecast(run, STORM)


def test_file_truncated_during_scan_reads_as_empty(tmp_path):
    path = write_file(tmp_path, "file", b"x" * (SEARCH_BLOCK_BYTES - 2) + b"GRIB" + b"y" * 100_000)
    with path.open("rb") as file:
        data = FileBytes(file)
        assert data.find(b"GRIB", 0) == SEARCH_BLOCK_BYTES - 2
        path.write_bytes(b"")
        assert (data[150_000:150_004], data.find(b"GRIB", 0)) == (b"", -1)


@pytest.mark.parametrize(("edition", "offset"), [(1, 25), (2, None)])
def test_invalid_step_unit_fails_only_its_own_file(tmp_path, caplog, edition, offset):
    data = bytearray(grib.encode_message(RUN, list(RUN.planes)[-1], edition=edition))
    data[offset or data.index(b"\0\0\0\x22\x04") + 17] = 17
    write_file(tmp_path, "bad.grib", bytes(data))
    write_run(tmp_path, ".grib")
    assert len(engine.read_runs(tmp_path)) == 1
    assert "bad.grib cannot be read (its step unit code, 17," in caplog.text


def test_non_thread_safe_eccodes_is_serialized(tmp_path, monkeypatch):
    import eccodes

    active_calls, concurrency, original = [], [], eccodes.codes_get_float_array

    def decode_slowly(*arguments):
        active_calls.append(1)
        time.sleep(0.01)
        concurrency.append(len(active_calls))
        active_calls.pop()
        return original(*arguments)

    monkeypatch.setattr(eccodes_lock, "is_thread_safe", lambda: False)
    monkeypatch.setattr(eccodes, "codes_get_float_array", decode_slowly)
    monkeypatch.setattr("engine.tracking.crops.DECODER_THREAD_COUNT", 4)
    engine.forecast(write_run(tmp_path, ".grib"), STORM, save=False)
    assert len(concurrency) >= 9 and np.max(concurrency) == 1
