import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = {"cli": 3, "launcher": 3, "__main__": 3, "trips": 2, "vectors": 2, "services": 2, "lsh": 1}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "core").rglob("*.py"):
        part = path.relative_to(ROOT / "core").parts[0].removesuffix(".py")
        for package, *inside in imports(path):
            assert package not in ("pages", "benchmarks", "tests"), path
            assert package != "streamlit" or part == "launcher", path
            assert package != "core" or LAYERS.get(inside[0], 0) <= LAYERS.get(part, 0), path
