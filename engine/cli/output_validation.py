"""Validation that stops a command from overwriting its own inputs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from engine.catalog.file_contents import parse_file
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.tracks.fixes import TrackFileContents

type InputPaths = Sequence[Path | str | None] | None


def check_outputs(
    outputs: Iterable[Path | None], guidance: InputPaths = None, other_inputs: InputPaths = None
) -> None:
    """Raise `EyewallError` if an output is an input, or would be read from an input directory.

    Forecasts are read only from `guidance`, so an earlier output in a directory of `other_inputs`
    may be replaced.
    """
    paths = [path.expanduser().resolve() for path in outputs if path]
    if len(set(paths)) < len(paths):
        raise EyewallError("Two outputs have the same name; give each its own.")
    for output in filter(Path.is_file, paths):
        for inputs, reads_forecasts in ((guidance, True), (other_inputs, False)):
            input_paths = [
                Path(input_path).expanduser().resolve() for input_path in inputs or () if input_path
            ]
            is_input_file = any(
                input_path.is_file() and output.samefile(input_path) for input_path in input_paths
            )
            is_in_input_directory = any(map(output.is_relative_to, input_paths))
            if is_input_file or (
                is_in_input_directory and _is_readable_input(output, reads_forecasts)
            ):
                raise EyewallError(
                    f"{output} is one of this command's inputs; write to another file."
                )


def _is_readable_input(file: Path, reads_forecasts: bool) -> bool:
    contents = parse_file(file)
    if isinstance(contents, TrackFileContents):
        return bool(contents.storms) or reads_forecasts
    return not isinstance(contents, UnknownFormatError) and bool(getattr(contents, "entries", True))
