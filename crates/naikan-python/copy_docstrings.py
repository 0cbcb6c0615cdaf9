"""Copy the installed module's docstrings into its type stubs, where editors look for them.

Run it after changing a doc comment in src/, and then run `ruff format`.
"""

import ast
import inspect
import textwrap
from pathlib import Path

from naikan import _native

STUBS = Path(__file__).parent / "python/naikan/_native.pyi"


def document(body: list[ast.stmt], owner: object, depth: int) -> None:
    """Gives each definition in `body` the docstring of `owner`'s attribute of that name."""
    for node in body:
        if not isinstance(node, ast.ClassDef | ast.FunctionDef) or node.name.startswith("__"):
            continue
        defined = getattr(owner, node.name)
        text = inspect.cleandoc(defined.__doc__)
        if "\n" in text:
            indent = "    " * depth
            text = textwrap.indent(text, indent).lstrip() + "\n" + indent
        members = [member for member in node.body if not isinstance(member, ast.Expr)]
        node.body = [ast.Expr(ast.Constant(text)), *members]
        document(members, defined, depth + 1)


def documented(stubs: str) -> ast.Module:
    tree = ast.parse(stubs)
    document(tree.body, _native, 1)
    return tree


if __name__ == "__main__":
    STUBS.write_text(ast.unparse(documented(STUBS.read_text())))
