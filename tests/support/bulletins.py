"""Builders for the centres' products, for synthetic storms."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

from engine.core.units import KNOT_MS
from tests.support.bufr import encode_bufr
from tests.support.storms import format_deck, make_aid, make_straight_storm

BASIN_LETTERS = {"AL": "L", "EP": "E", "WP": "W", "SH": "P"}


def make_ensemble_tracks(storm, cycle, member_count, lat_drift=0.0):
    aid = make_aid(storm, cycle=cycle, wind_factor=0.75)
    drifts = lat_drift + (np.linspace(-1.5, 1.5, member_count) if member_count > 1 else np.zeros(1))
    return [replace(aid, lat=aid.lat + drift * aid.lead_h / 120) for drift in drifts]


def make_model_files(cycle, storms, member_count, genesis_storms):
    files = {}
    for model_index, directory in enumerate(
        ("ifs/0p25/oper", "ifs/0p25/enfo", "aifs-single/0p25/oper", "aifs-ens/0p25/enfo")
    ):
        stream = directory[-4:]
        hours = 144 if directory.startswith("ifs") and cycle.hour % 12 else 360
        count, tracked_storms = (
            (member_count, [*storms, *genesis_storms]) if stream == "enfo" else (1, storms)
        )
        name = (
            f"/ecmwf/{cycle:%Y%m%d/%H}z/{directory}/{cycle:%Y%m%d%H}0000-{hours}h-{stream}-tf.bufr"
        )
        files[name] = b"".join(
            encode_bufr(
                storm.id[2:4] + BASIN_LETTERS[storm.id[:2]],
                cycle,
                make_ensemble_tracks(storm, cycle, count, model_index / 4),
            )
            for storm in tracked_storms
        )
    systems = {
        "gfs": ["avno"],
        "aigfs": ["agfs"],
        "gefs": [
            "ac00",
            *(f"ap{number:02d}" for number in range(1, 16)),
            "aemn",
            *(f"ap{number}" for number in range(16, 31)),
        ],
        "aigefs": [
            *(f"a{number:03d}" for number in range(15)),
            "aimn",
            *(f"a{number:03d}" for number in range(15, 31)),
        ],
    }
    for system, aids in systems.items():
        tracks = [make_ensemble_tracks(storm, cycle, len(aids), -0.5) for storm in storms]
        for index, aid in enumerate(aids):
            name = f"/ncep_tracks/{system}.{cycle:%Y%m%d/%H}/tctrack/{aid}.t{cycle:%H}z"
            name += ".cyclone.trackatcfunix"
            files[name] = "".join(
                format_deck(storm_tracks[index], storm.id, aid.upper())
                for storm, storm_tracks in zip(storms, tracks)
            ).encode()
    return files


def make_centre_files(cycle, nadia, kiko):
    invest = make_straight_storm(12, 140, cycle=cycle, wind_ms=12, id=f"WP93{cycle.year}", name="")
    warning, alert = (f"{storm.id[:4].lower()}{storm.id[-2:]}.tcw" for storm in (kiko, invest))
    return {
        f"/nhc_atcf/fst/{nadia.id.lower()}.fst": (
            format_deck(make_aid(nadia, cycle=cycle, wind_factor=1)[::2], nadia.id, "OFCL").encode()
        ),
        f"/nhc_atcf/stext/{cycle:%y%m%d%H}{nadia.id[:4]}{nadia.id[-2:]}_ships.txt": make_ships_text(
            cycle
        ),
        "/nhc/xgtwo/gtwo_atl.kmz": make_outlook_kmz(cycle, [("Central Atlantic", 14, -38, 20, 70)]),
        "/nhc/xgtwo/gtwo_pac.kmz": make_outlook_kmz(cycle, []),
        "/jtwc/rss/jtwc.rss": make_rss_feed(warning, alert, "ep1726.tcw"),
        f"/jtwc/products/{warning}": make_jtwc_warning(kiko, cycle),
        f"/jtwc/products/{alert}": make_jtwc_alert(invest, cycle),
        "/jma/targetTc.json": b'[{"tropicalCyclone": "TC9901"}]',
        "/jma/TC9901/specifications.json": make_jma_specifications(
            kiko, cycle + pd.Timedelta(hours=3)
        ),
        "/gibs/wms.cgi": make_png(),
    }


def make_nhc_entry(storm, time):
    fix = storm.track.interpolate_to(time)
    return {
        "id": storm.id.lower(),
        "name": storm.name,
        "classification": "HU",
        "pressure": f"{fix.pressure_hpa[0]:.0f}",
        "intensity": f"{fix.wind_ms[0] / KNOT_MS:.0f}",
        "lastUpdate": f"{time.isoformat()}.000Z",
        "latitudeNumeric": fix.lat[0],
        "longitudeNumeric": fix.lon[0],
    }


def make_nhc_forecast(storm, cycle):
    forecast_track = make_aid(storm, cycle=cycle, wind_factor=1)
    return format_deck(
        forecast_track[(forecast_track.lead_h % 12 == 0) & (forecast_track.lead_h <= 120)],
        storm.id,
        "OFCL",
    ).encode()


def make_rss_feed(*files):
    links = "".join(
        f"<li><a href='https://example.invalid/jtwc/products/{file}'>" for file in files
    )
    return f'<?xml version="1.0"?><rss><item><![CDATA[<b>{links}]]></item></rss>'.encode()


def _format_position(lat, lon, separator):
    lat_hemisphere, lon_hemisphere = "NS"[int(lat < 0)], "EW"[int(lon < 0)]
    return f"{abs(lat) * 10:03.0f}{lat_hemisphere}{separator}{abs(lon) * 10:4.0f}{lon_hemisphere}"


def _format_past_fixes(storm, cycle):
    past = storm.known_at(cycle).track
    rows = (
        f"{storm.id[2:4]}{pd.Timestamp(time):%y%m%d%H} {_format_position(lat, lon, '')}"
        f" {wind / KNOT_MS:3.0f}\n"
        for time, lat, lon, wind in zip(past.time, past.lat, past.lon, past.wind_ms)
    )
    return f"//\n{''.join(rows)}NNNN\n"


def make_jtwc_warning(storm, cycle):
    number = storm.id[2:4] + BASIN_LETTERS[storm.id[:2]]
    forecast_track = make_aid(storm, cycle=cycle, wind_factor=1)[::2]
    rows = "".join(
        f"T{lead:03.0f} {_format_position(lat, lon, ' ')} {wind / KNOT_MS:03.0f} R034"
        " 100 NE QD 080 SE QD 060 SW QD 090 NW QD\n"
        for lead, lat, lon, wind in zip(
            forecast_track.lead_h, forecast_track.lat, forecast_track.lon, forecast_track.wind_ms
        )
    )
    return (
        f"WTPN51 PGTW\nWARNING    ATCG MIL {number} NWP\n{cycle:%Y%m%d%H} {number}"
        f" {storm.name.upper()} 010\n{rows}AMP\nMINIMUM CENTRAL\nPRESSURE AT {cycle:%d%H}00Z IS 960"
        f" MB.\n{_format_past_fixes(storm, cycle)}"
    ).encode()


def make_jtwc_alert(storm, cycle):
    past_fixes = _format_past_fixes(storm, cycle)
    return f"ALERT      ATCF MIL {storm.id[2:4]}X XXX\nSUBJ/ALERT//\n{past_fixes}".encode()


def make_jma_specifications(storm, start):
    track = storm.track.interpolate_to(start + pd.to_timedelta([0, 24, 48], "h"))
    entries = [
        {
            "advancedHours": 24 * index,
            "validtime": {"UTC": f"{track.time[index]}Z"},
            "category": {"en": "TY"},
            "position": {"deg": [track.lat[index], track.lon[index]]},
            "maximumWind": {"sustained": {"kt": "75"}},
            "pressure": "965",
        }
        for index in range(len(track))
    ]
    return json.dumps([{"typhoonNumber": "9901", "name": {"en": storm.name}}, *entries]).encode()


def make_ships_text(cycle):
    return (
        f"   *  NADIA  AL02  {cycle:%m/%d/%y  %H} UTC  *\n\nTIME (HR)   0   6  12  24\n"
        "SHEAR (KT)  10  15  20 N/A\nSHEAR DIR  80 70 60 50\nSST (C)  29.1 28.5 27.0 25.5\n"
        "700-500 MB RH  65 62 59 48\n"
    ).encode()


def make_outlook_kmz(issued, areas):
    placemarks = ""
    for number, (name, lat, lon, percent_2d, percent_7d) in enumerate(areas, 1):
        boundary = " ".join(
            f"{lon + 6 * np.cos(angle)},{lat + 3 * np.sin(angle)},0"
            for angle in np.linspace(0, 6.28, 20)
        )
        data = {
            "Disturbance": number,
            "2day_percentage": f"{percent_2d}%",
            "7day_percentage": f"{percent_7d}%",
            "Discussion": f"{number}. {name}: A wave.",
        }
        fields = "".join(
            f'<Data name="{key}"><value>{value}</value></Data>' for key, value in data.items()
        )
        for shape in (
            f"<Polygon><outerBoundaryIs><LinearRing><coordinates>{boundary}</coordinates></LinearRing></outerBoundaryIs></Polygon>",
            f"<Point><coordinates>{lon},{lat},0</coordinates></Point>",
        ):
            placemarks += f"<Placemark>{shape}<ExtendedData>{fields}</ExtendedData></Placemark>"
    title = f"<name>Outlook - a basin - {issued:%a %b %d %H:%M:%S %Y}</name>"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        file.writestr(
            "gtwo.kml",
            "<kml"
            f' xmlns="http://earth.google.com/kml/2.1"><Document>{title}{placemarks}</Document></kml>',
        )
    return buffer.getvalue()


def make_png(blank=False):
    image = Image.new("RGBA", (64, 64)) if blank else Image.radial_gradient("L")
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
