"""Check that the key messages agree with the forecast values, for all of NHC's forecasts.

Run `python -m benchmarks.message_check DATA`. The exit status is 1 if any rule is violated.
"""

import re
import sys
from pathlib import Path

import numpy as np

import engine
from engine.api.train import select_training_pairs
from engine.core.units import KNOT_MS
from engine.geography.towns import load_towns
from engine.hazards.hazards import Hazards
from engine.products.formatting.messages import build_key_messages
from engine.products.formatting.units import Units

ROUNDING_KT, NOTABLE_KT, SOON_H = 1, 5, 12


def find_violations(hazards: Hazards) -> list[str]:
    """Return the description of each rule that the key messages of `hazards` violate."""
    text, track = " ".join(build_key_messages(hazards, Units("kt"))), hazards.track
    wind_kt, landfalls = track.wind_ms / KNOT_MS, hazards.landfalls

    def extract_numbers(pattern: str) -> np.ndarray:
        return np.array(re.findall(pattern, text), float)

    stated_kt = extract_numbers(r"(?:winds of|about|near) (\d+) kt")
    landfall_winds_kt = extract_numbers(r"of about (\d+) kt \(likely (\d+)–(\d+)\)").reshape(-1, 3)
    on_mainland_kt = [
        round(landfall.wind_ms / KNOT_MS) for landfall in landfalls if not landfall.on_island
    ]
    coastal = set(load_towns().title[load_towns().coastal > 0])
    rules = {
        "the peak is stated": stated_kt.max() >= wind_kt.max() - NOTABLE_KT - ROUNDING_KT,
        "no wind is above the peak": stated_kt.max() <= wind_kt.max() + ROUNDING_KT,
        "the worst mainland landfall is stated": not on_mainland_kt
        or max(on_mainland_kt) in landfall_winds_kt[:, 0],
        "a landfall's wind is in its range": (
            (landfall_winds_kt[:, 1] <= landfall_winds_kt[:, 0])
            & (landfall_winds_kt[:, 0] <= landfall_winds_kt[:, 2])
        ).all(),
        "no weakening is stated before a landfall": not (landfalls and "weaken" in text),
        "a weaker wind is never one of days later": (
            extract_numbers(r"have winds of about (\d+)")
            >= wind_kt[track.lead_h <= SOON_H].min() - ROUNDING_KT
        ).all(),
        "strengthening is a gain": (
            extract_numbers(r"strengthen to about (\d+)")[:1] > wind_kt.min()
        ).all(),
        "a landfall is stated if, and only if, there is one": (
            "no new landfall" in text or len(track) == 1
        )
        != bool(landfalls),
        "a landfall is named by a coastal town": all(
            landfall.town is None or landfall.place in coastal for landfall in landfalls
        ),
        "one landfall is no likelier than any": all(
            landfall.chance <= hazards.landfall_chance for landfall in landfalls
        ),
        "nothing is unknown": not re.search(r"\bnan\b|unknown|None", text),
    }
    return [rule for rule, is_satisfied in rules.items() if not is_satisfied]


def main() -> None:
    """Check every forecast, and print each violation."""
    data, violation_count = Path(sys.argv[1]), 0
    storms = engine.read_storms(data / "tracks")
    pairs = select_training_pairs(
        [data / "guidance" / name for name in ("nhc-official", "nhc-archive")], storms
    )
    for forecast in engine.correct([guidance for guidance, _ in pairs]):
        for rule in find_violations(Hazards(forecast, "cpu")):
            print(f"{forecast.storm.title}, {forecast.cycle}: not true that {rule}", flush=True)
            violation_count += 1
    print(f"{violation_count} disagreements in {len(pairs)} forecasts.")
    sys.exit(bool(violation_count))


if __name__ == "__main__":
    main()
