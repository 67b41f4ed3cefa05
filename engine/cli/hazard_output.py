"""The hazard outputs of a command: point outlooks and hazard files."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from typer import Exit

from engine.cli.console import print_note
from engine.cli.report import print_forecast, print_outlooks
from engine.core.forecast import Forecast
from engine.exceptions import EyewallError
from engine.formats.exports.write import check_suffix
from engine.formats.sites import read_sites
from engine.geography.gazetteer import find_place
from engine.geography.towns import Place
from engine.hazards.hazards import Hazards
from engine.products import hazard_files
from engine.products.formatting.units import Units


class HazardOutputOptions:
    """The `--place`, `--sites`, `--outlook` and `--hazards` options, validated on construction.

    An unknown place is reported and skipped, and the command exits with 1 after its other output.
    """

    def __init__(
        self,
        places: Sequence[str] | None,
        sites_path: Path | None,
        outlook_path: Path | None,
        hazards_path: Path | None,
        device: str,
    ) -> None:
        self.places: list[Place | str] = []
        self.outlook_path = outlook_path
        self.hazards_path = hazards_path
        self.device = device
        self.has_unknown_place = False
        site_places = (
            dict.fromkeys(site.place for site in read_sites(sites_path)) if sites_path else ()
        )
        for place in (*(places or ()), *site_places):
            try:
                if isinstance(place, str):
                    find_place(place)
                self.places.append(place)
            except EyewallError as error:
                print_note(str(error))
                self.has_unknown_place = True
        if outlook_path:
            check_suffix(outlook_path, hazard_files.TABLE_FORMATS)
        if hazards_path:
            check_suffix(hazards_path, tuple(hazard_files.FORMATS))

    def write_empty_outputs(self) -> None:
        """Replace the outlook and hazard files with valid files of no forecasts."""
        if self.outlook_path:
            hazard_files.write_empty_outlooks(self.outlook_path)
        if self.hazards_path:
            hazard_files.write_empty_hazards(self.hazards_path)

    def write_outputs(
        self,
        forecasts: Sequence[Forecast],
        units: Units,
        verbose: bool,
        references: Sequence[Forecast] = (),
    ) -> None:
        """Print each forecast if `verbose`, or else the places' probabilities; then write files.

        If no place was given, the outlook file lists the most exposed towns.
        """
        tables, all_hazards = [], []
        for forecast in (
            forecasts if verbose or self.places or self.outlook_path or self.hazards_path else ()
        ):
            hazards = Hazards(forecast, self.device)
            outlooks = [hazards.at(place) for place in self.places]
            if verbose:
                print_forecast(hazards, units, outlooks, references)
            if self.places or self.outlook_path:
                tables.append(
                    hazard_files.build_outlook_table(
                        forecast, outlooks if self.places else hazards.towns
                    )
                )
            if self.hazards_path:
                all_hazards.append(hazards)
        if self.places and not verbose:
            print_outlooks(pd.concat(tables), units)
        if self.outlook_path:
            hazard_files.write_outlooks(pd.concat(tables), self.outlook_path)
        if self.hazards_path:
            hazard_files.write_hazards(all_hazards, self.hazards_path)
        if self.has_unknown_place:
            raise Exit(1)
