"""Cycles of imports, and what would fail on Windows or macOS, as far as any system can see it."""

import ast
import os
import subprocess
import sys

import grimp
import networkx as nx

from tests.support import ROOT, demo_frame

POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}


def test_no_module_imports_itself_through_others():
    modules = grimp.build_graph("ktbench", cache_dir=None)
    imports = nx.DiGraph(
        {name: modules.find_modules_directly_imported_by(name) for name in modules.modules}
    )
    assert imports.number_of_edges() > 300
    assert [each for each in nx.strongly_connected_components(imports) if len(each) > 1] == []


def nodes_of_the_source():
    for path in (ROOT / "ktbench").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield f"{path.name}:{getattr(node, 'lineno', 0)}", node


def leaves_the_encoding_to_the_system(node):
    if not isinstance(node, ast.Call) or any(each.arg == "encoding" for each in node.keywords):
        return False
    texts = [str(each.value) for each in node.args if isinstance(each, ast.Constant)]
    if "utf-8" in texts or any("b" in each and len(each) <= 3 for each in texts):
        return False
    if isinstance(node.func, ast.Attribute):
        is_of_a_path = node.func.attr == "open" and len(texts) == len(node.args)
        return is_of_a_path or node.func.attr in ("read_text", "write_text", "FileHandler")
    return getattr(node.func, "id", "") == "open"


def test_no_text_file_is_opened_in_the_systems_own_encoding():
    assert [
        at for at, node in nodes_of_the_source() if leaves_the_encoding_to_the_system(node)
    ] == []


def test_no_module_is_imported_that_windows_lacks():
    names = set()
    for _, node in nodes_of_the_source():
        if isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add(node.module)
    assert "os" in names and not names & POSIX_MODULES


def test_a_name_that_the_console_cannot_show_is_spelt_out():
    demo_frame(6, 8).to_csv("수학.csv", index=False)
    result = subprocess.run(
        [sys.executable, "-m", "ktbench", "data", "data.path=수학.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert result.returncode == 0 and rb"\uc218\ud559.csv" in result.stdout, result.stderr
