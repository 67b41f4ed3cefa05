"""GPU hosts often have Python 3.12, so the source keeps to the syntax that it parses."""

import ast
import subprocess
import sys

from engine.utils.paths import ROOT

OLDEST_GPU_HOST_PYTHON = (3, 12)


def test_gpu_copy_is_valid_for_older_python(tmp_path):
    copy = tmp_path / "copy"
    subprocess.run([sys.executable, ROOT / "scripts/make_gpu_copy.py", copy], check=True)
    modules = [
        ast.parse(path.read_bytes(), path, feature_version=OLDEST_GPU_HOST_PYTHON)
        for path in copy.rglob("*.py")
    ]
    first_statements = {
        ast.unparse(statements[0])
        for module in modules
        if (statements := module.body[1:] if ast.get_docstring(module) else module.body)
    }
    assert first_statements == {"from __future__ import annotations"}
