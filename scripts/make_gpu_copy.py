"""Copy the checkout for a GPU host that has an older Python (3.12 or 3.13).

Usage: python scripts/make_gpu_copy.py OUTPUT_DIRECTORY

The source relies on Python 3.14's deferred evaluation of annotations. The copy gets
`from __future__ import annotations` in every module, and is run in place, without installation.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
DIRECTORIES = ("engine", "pages", "assets", "weights", "tests", "benchmarks")
FILES = ("app.py", "pyproject.toml")
# Named, because collecting the other tests would need Streamlit, cartopy and playwright.
CUDA_TEST_FILES = ("tests/integration/test_devices.py", "tests/unit/training/test_samples.py")
REQUIRED_IMPORT = 'lint.isort.required-imports = ["from __future__ import annotations"]'


def copy_checkout(output_directory: Path) -> None:
    """Copy the source, assets, weights, tests and benchmarks into `output_directory`."""
    for name in DIRECTORIES:
        shutil.copytree(
            CHECKOUT / name, output_directory / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in FILES:
        shutil.copy(CHECKOUT / name, output_directory)


def add_future_imports(directory: Path) -> None:
    """Insert `from __future__ import annotations` into every module under `directory`."""
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--quiet", "--fix"]
    options = ["--no-respect-gitignore", "--select", "I002", "--config", REQUIRED_IMPORT]
    subprocess.run([*ruff, *options, "--target-version", "py312", directory], check=True)


def main() -> None:
    """Write the copy into the directory that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, help="A directory that does not exist yet.")
    output_directory = parser.parse_args().output_directory
    if output_directory.exists():
        parser.error(f"{output_directory} already exists.")
    copy_checkout(output_directory)
    add_future_imports(output_directory)
    print(f"Wrote {output_directory}. On the GPU host, run from that directory:")
    print("    python -m pytest -m cuda", *CUDA_TEST_FILES)
    print("    python -m benchmarks.devices")


if __name__ == "__main__":
    main()
