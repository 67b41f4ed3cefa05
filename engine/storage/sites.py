"""The sites that editors add on the dashboard, as `sites.json` in the data directory."""

import json
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from engine.exceptions import EyewallError
from engine.geography.sites import Site, make_site
from engine.geography.towns import Place
from engine.utils.paths import compute_fingerprint, write_bytes_atomic

FORMAT_VERSION = 1


class SiteStore:
    """The saved sites of `data_directory`. Each has a position, so no name is ambiguous."""

    def __init__(self, data_directory: Path) -> None:
        self.path = data_directory / "sites.json"

    def list_sites(self) -> list[Site]:
        """Return the sites, or raise `EyewallError` if the file cannot be parsed."""
        try:
            document = json.loads(self.path.read_bytes())
            if document["version"] != FORMAT_VERSION:
                raise ValueError(f"its version is {document['version']}, not {FORMAT_VERSION}")
            return [make_site(**record) for record in document["sites"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, KeyError, TypeError, EyewallError) as error:
            reason = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            raise EyewallError(
                f"Cannot read the saved sites, {self.path.name}: {reason}."
            ) from error

    def compute_version(self) -> str:
        """Return a string that changes whenever the sites change."""
        return compute_fingerprint(self.path) if self.path.exists() else ""

    def save_site(self, site: Site, replaced_site: Site | None = None) -> None:
        """Add `site`, or store it instead of `replaced_site`.

        Raises:
            EyewallError: If another site has the same name and wind threshold, or `replaced_site`
                is no longer stored.
        """
        self._update(replaced_site, site)

    def remove_site(self, site: Site) -> None:
        """Remove `site`, or raise `EyewallError` if it is no longer stored."""
        self._update(site, None)

    def _update(self, removed_site: Site | None, added_site: Site | None) -> None:
        try:
            with FileLock(self.path.with_name(".sites.lock")):
                sites = self.list_sites()
                if removed_site and removed_site not in sites:
                    raise EyewallError(
                        f"Another editor has changed or removed {removed_site.name}."
                    )
                sites = [site for site in sites if site != removed_site]
                if added_site:
                    _check_unique(added_site, sites)
                    sites.append(added_site)
                document = {"version": FORMAT_VERSION, "sites": list(map(_to_record, sites))}
                write_bytes_atomic(self.path, json.dumps(document, indent=1).encode())
        except OSError as error:
            raise EyewallError(f"Cannot write {self.path}: {error.strerror}.") from error


def _check_unique(site: Site, others: Sequence[Site]) -> None:
    if any((other.name, other.threshold_kt) == (site.name, site.threshold_kt) for other in others):
        raise EyewallError(f"A site named {site.name} already has that wind threshold.")


def _to_record(site: Site) -> dict[str, object]:
    if not isinstance(site.place, Place):
        raise TypeError(f"site.place must have a position, but is the name {site.place!r}.")
    return {
        "name": site.name,
        "lat": site.place.lat,
        "lon": site.place.lon,
        "threshold_kt": site.threshold_kt,
        "alert_probability": site.alert_probability,
    }
