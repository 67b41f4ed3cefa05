import ast

from engine.utils.paths import ROOT
from tests.support.command import run_python


def test_importing_the_desk_does_not_import_torch():
    script = ast.parse((ROOT / "pages/desk.py").read_text())
    imports = [ast.unparse(node) for node in script.body if isinstance(node, ast.ImportFrom)]
    code = "; ".join([*imports, "import sys, app", "print('torch' in sys.modules)"])
    assert run_python(code, cwd=ROOT).stdout.split() == ["False"]
