"""Prints a module whose branches nest as deep as the argument says."""

import sys

depth = int(sys.argv[1])
for level in range(depth + 1):
    branch = f"aten.if %p : i1 then @then{level + 1} else @else{level + 1}(%p) : (i1) -> ()"
    print(f"func.func {'private' * bool(level)} @then{level}(%p: i1) {{ {branch * (level < depth)} return }}")
    if level:
        print(f"func.func private @else{level}(%p: i1) {{ return }}")
