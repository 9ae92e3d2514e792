import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

from retrace.cli import app

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "core/retrace"
FROM_THE_TOP = {
    5: "cli __main__",
    4: "api server service __init__",
    3: "live",
    2: "trips vectors text payments recommend",
    1: "lsh learn",
}
LAYERS = {part: layer for layer, parts in FROM_THE_TOP.items() for part in parts.split()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, *inside in imports(path):
            assert package not in ("pages", "benchmarks", "tests"), path
            assert package != "streamlit" or path == PACKAGE / "server/launcher.py", path
            if package == "retrace" and inside:
                assert LAYERS.get(inside[0], 0) <= LAYERS.get(part, 0), (path, inside)


def test_pages_and_commands_import_only_the_api():
    parts = {path.stem for path in PACKAGE.iterdir()} - {"api", "settings", "errors", "cli"}
    for path in [ROOT / "app.py", *ROOT.glob("pages/**/*.py"), *PACKAGE.glob("cli/*.py")]:
        for package, *inside in imports(path):
            if package == "retrace" and inside[1:2] != ["launcher"]:
                assert not parts & set(inside[:1]), (path, inside)


def test_tests_import_no_benchmark():
    for path in ROOT.glob("tests/**/*.py"):
        assert "benchmarks" not in {package for package, *_ in imports(path)}, path


def test_help_loads_no_heavy_library():
    script = (
        "import sys, retrace.cli; retrace.cli.main(['trips', 'scan', '-h']); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pyarrow", "pyspark", "streamlit"} & set(loaded.stdout.split())


def test_the_manuals_commands_parse():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    commands = [
        line
        for page in pages
        for line in page.read_text().splitlines()
        if line.startswith("retrace ")
    ]
    assert len(commands) > 5
    for command in commands:
        _, shared, _ = app.meta.parse_args(shlex.split(command, comments=True)[1:])
        assert app.parse_args(shared.args)[0]


def test_the_manuals_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
