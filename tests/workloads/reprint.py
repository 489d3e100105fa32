"""Parses and prints the first N modules of the standard library, and says how long it took."""

import ast
import sys
import time
from pathlib import Path

start = time.monotonic()
for module in sorted(Path(ast.__file__).parent.glob("*.py"))[: int(sys.argv[-1])]:
    tree = ast.parse(module.read_bytes())
    ast.unparse(tree)
    ast.dump(tree)
print(time.monotonic() - start)
