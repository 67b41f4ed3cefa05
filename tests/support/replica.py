"""A loopback HTTP server that replicates the public services, with fault injection."""

import contextlib
import json
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from engine.config import DEFAULT_MIRRORS
from engine.core.grid import Grid
from engine.core.units import get_utc_now
from tests.support import bulletins, grib
from tests.support.storms import format_best_deck, make_run, make_straight_storm

STALL_S = 1.0
GLOBE = Grid(-90, 0, 1.0, 1.0, 181, 360)
FIELDS = ("msl", "u10", "v10", "t2m", "u850", "v850", "u700", "v700", "u500", "v500", "t500")
_NOAA_LABELS = {
    "msl": "PRMSL:mean sea level",
    "u10": "UGRD:10 m above ground",
    "v10": "VGRD:10 m above ground",
    "t2m": "TMP:2 m above ground",
}


class ReplicaServer(ThreadingHTTPServer):
    """Serves `files`, a mapping from URL path to bytes or to a function of the path.

    `faults` maps a path regex to the responses that precede the correct one: a status, a (status,
    headers) pair, or one of "html", "cut" (half the body), "whole" (ignores Range), "stall" and
    "trickle" (one byte at a time).
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.faults, self.requests, self.bytes_sent, self.delay_s = {}, {}, [], 0, 0
        self.posts, self.latency_s, self.bytes_per_s = [], 0, None
        self._bandwidth_lock, self._next_send_time = threading.Lock(), 0.0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass

    def build_environment(self):
        urls = {f"EYEWALL_URL_{name}": f"{self.url}/{name.lower()}" for name in DEFAULT_MIRRORS}
        return urls | {"EYEWALL_OFFLINE": "0", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def throttle_bandwidth(self, byte_count):
        """Sleep for the transfer time of `byte_count` bytes, on a link that all responses share."""
        if self.bytes_per_s:
            with self._bandwidth_lock:
                self._next_send_time = deadline = (
                    max(self._next_send_time, time.monotonic()) + byte_count / self.bytes_per_s
                )
            time.sleep(max(deadline - time.monotonic(), 0))

    def list_range_requests(self):
        return [request for request in self.requests if request[2]]

    def publish_ecmwf(
        self, run, directory="ifs/0p25/oper", root="ecmwf", omitted_variables=(), **encoding
    ):
        """Publish a GRIB file and a shuffled index for each step of `run`."""
        for lead, messages in _encode_steps(run, **encoding).items():
            name = f"{run.cycle:%Y%m%d%H}0000-{lead}h-{directory.split('/')[-1]}-fc"
            stem = f"/{root}/{run.cycle:%Y%m%d/%H}z/{directory}/{name}"
            rows, offset = [{"levtype": "sfc", "param": "z", "_offset": 0, "_length": 0}], 0
            for name, data in messages:
                level = (
                    {"levtype": "pl", "levelist": name[1:]}
                    if name[1:] in ("850", "700", "500")
                    else {"levtype": "sfc"}
                )
                if name not in omitted_variables:
                    rows.append(
                        {
                            "step": str(lead),
                            **level,
                            "param": grib.get_short_name(name),
                            "_offset": offset,
                            "_length": len(data),
                        }
                    )
                offset += len(data)
            random.Random(lead).shuffle(rows)
            self.files[f"{stem}.grib2"] = b"".join(data for _, data in messages)
            self.files[f"{stem}.index"] = "\n".join(map(json.dumps, rows)).encode()

    def publish_noaa(self, run, path, variables=FIELDS, **encoding):
        """Publish each step of `run` at `path`, a template with {cycle} and {lead} fields."""
        for lead, messages in _encode_steps(
            run, centre="kwbc", packing="grid_complex_spatial_differencing", **encoding
        ).items():
            messages, rows, offset = (
                [message for message in messages if message[0] in variables],
                [],
                0,
            )
            for number, (name, data) in enumerate(messages, 1):
                label = (
                    _NOAA_LABELS.get(name)
                    or f"{ {'u': 'UGRD', 'v': 'VGRD', 't': 'TMP'}[name[0]] }:{name[1:]} mb"
                )
                step = f"{lead} hour fcst" if lead else "anl"
                rows.append(f"{number}:{offset}:d={run.cycle:%Y%m%d%H}:{label}:{step}:\n")
                offset += len(data)
            name = path.format(cycle=run.cycle, lead=lead)
            self.files |= {
                name: b"".join(data for _, data in messages),
                f"{name}.idx": "".join(rows).encode(),
            }

    def publish_directory(self, directory, url_prefix):
        self.files |= {
            f"{url_prefix}/{file.relative_to(directory).as_posix()}": file.read_bytes()
            for file in directory.rglob("*")
            if file.is_file()
        }

    def publish_live(self, hours=24):
        """Publish two active storms and their latest IFS run, and return the cycle and storms.

        One storm is in NHC's area, and the other crosses the antimeridian.
        """
        cycle = (get_utc_now() - pd.Timedelta(hours=8)).floor("6h")
        storms = [
            make_straight_storm(
                20, -60, hours=120, cycle=cycle, id=f"AL02{cycle.year}", name="Nadia"
            ),
            make_straight_storm(
                22, -178, hours=120, cycle=cycle, id=f"WP03{cycle.year}", name="Kiko"
            ),
        ]
        self.publish_lists(cycle, storms, official=False)
        self.publish_ecmwf(
            make_run(*storms, cycle=cycle, hours=hours, grid=GLOBE, variables=FIELDS)
        )
        return cycle, storms

    def publish_lists(self, cycle, storms, official=True):
        """Publish NHC's `storms` with an advisory 3 h after `cycle`, and the others in TCVitals."""
        nhc_entries, fixes, warnings = [], "", []
        for storm in storms:
            name, observed = storm.id.lower(), storm.known_at(cycle)
            if storm.id[:2] not in ("AL", "EP"):
                fixes += format_vitals(observed)
                if official:
                    warnings.append(f"{name[:4]}{name[-2:]}.tcw")
                self.files[f"/jtwc/products/{name[:4]}{name[-2:]}.tcw"] = (
                    bulletins.make_jtwc_warning(storm, cycle)
                )
                continue
            nhc_entries.append(bulletins.make_nhc_entry(storm, cycle + pd.Timedelta(hours=3)))
            self.files[f"/nhc_atcf/btk/b{name}.dat"] = format_best_deck(observed).encode()
            self.files[f"/nhc_atcf/fst/{name}.fst"] = bulletins.make_nhc_forecast(storm, cycle)
        self.files["/nhc/CurrentStorms.json"] = json.dumps({"activeStorms": nhc_entries}).encode()
        self.files[f"/ucar/tcvitals_open/combined_tcvitals.{get_utc_now().year}.dat"] = (
            fixes.encode()
        )
        self.files |= {
            "/jma/targetTc.json": b"[]",
            "/jtwc/rss/jtwc.rss": bulletins.make_rss_feed(*warnings),
        }

    def publish_tracks(self, cycle, storms, members=4, genesis_storms=()):
        """Publish every model's tracks of `storms`, and ECMWF's members for `genesis_storms`."""
        self.files |= bulletins.make_model_files(cycle, storms, members, genesis_storms)

    def publish_official(self, cycle, nadia, kiko):
        """Publish JTWC's and JMA's forecasts, SHIPS, the outlooks and one formation alert."""
        self.files |= bulletins.make_centre_files(cycle, nadia, kiko)


def format_vitals(storm):
    rows = []
    for fix_time, lat, lon, wind, hpa in zip(
        *(getattr(storm.track, name) for name in ("time", "lat", "lon", "wind_ms", "pressure_hpa"))
    ):
        position = f"{lat * 10:03.0f}N {abs(lon) * 10:04.0f}{'W' if lon < 0 else 'E'}"
        head = f"JTWC {storm.id[2:4]}W {storm.name.upper():9} {pd.Timestamp(fix_time):%Y%m%d %H%M}"
        intensity = f"{hpa:04.0f} 1008 0400 {wind:02.0f}"
        rows.append(f"{head} {position} 285 050 {intensity} 030 0150 0140 -999 0120 D\n")
    return "".join(rows)


def _encode_steps(run, **encoding):
    steps = {}
    for key, data in grib.encode_messages(run, **encoding).items():
        steps.setdefault(round((key.time - run.cycle).total_seconds() / 3600), []).append(
            (key.variable, data)
        )
    for lead, messages in steps.items():
        random.Random(lead).shuffle(messages)
    return steps


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def _pop_fault(self):
        for pattern, responses in self.server.faults.items():
            if responses and re.search(pattern, self.path):
                return responses.pop(0)
        return None

    def do_GET(self):
        server, range_header = self.server, self.headers.get("Range")
        server.requests.append((self.command, self.path, range_header))
        fault = self._pop_fault()
        time.sleep(STALL_S if fault == "stall" else server.latency_s)
        fault, headers = fault if isinstance(fault, tuple) else (fault, {})
        status, body = 200, server.files.get(self.path.partition("?")[0])
        body = body(self.path) if callable(body) else body
        if fault == "html":
            body = b"<!DOCTYPE html><html><body>Not found</body></html>"
        elif isinstance(fault, int) or body is None:
            status, body = fault if isinstance(fault, int) else 404, b"No"
        elif range_header and "," not in range_header and fault != "whole":
            first, last = range_header.removeprefix("bytes=").split("-")
            status, body = 206, body[int(first) : int(last) + 1 if last else None]
            time.sleep(server.delay_s)
        self._send_headers(
            status, len(body), {"Location": "/blocked"} if fault == 302 and not headers else headers
        )
        if self.command == "GET":
            server.bytes_sent += len(body)
            with contextlib.suppress(OSError):
                self._send_body(
                    body[: len(body) // 2] if fault == "cut" else body, fault == "trickle"
                )
            self.close_connection = fault == "cut"

    do_HEAD = do_GET

    def do_POST(self):
        content = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (fault := self._pop_fault()):
            self.server.posts.append(content)
        self._send_headers(fault or 204, 0, {})

    def _send_headers(self, status, length, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(length)}).items():
            self.send_header(name, value)
        self.end_headers()

    def _send_body(self, body, is_slow):
        chunk_size = 1 if is_slow else 16_384
        for offset in range(0, len(body), chunk_size):
            chunk = body[offset : offset + chunk_size]
            if is_slow:
                time.sleep(0.05)
            else:
                self.server.throttle_bandwidth(len(chunk))
            self.wfile.write(chunk)
