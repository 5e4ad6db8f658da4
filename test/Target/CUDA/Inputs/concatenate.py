"""Prints a model that concatenates the given number of inputs, all in one kernel.

A single cat of very many would be split, but short ones are inlined into the cat that joins them.
"""

import sys


def cat(result, sizes):
    types, whole = ", ".join(f"tensor<{size}xf32>" for size in sizes.values()), sum(sizes.values())
    print(f"  {result} = aten.cat [{', '.join(sizes)}] : ({types}) -> tensor<{whole}xf32>")
    return whole


count = int(sys.argv[1])
names = [f"%x{number}" for number in range(count)]
print(f"func.func @main({', '.join(f'{name}: tensor<1xf32>' for name in names)}) -> tensor<{count}xf32> {{")
parts = {f"%part{at}": dict.fromkeys(names[at : at + 128], 1) for at in range(0, count, 128)}
cat("%y", {name: cat(name, sizes) for name, sizes in parts.items()})
print(f"  return %y : tensor<{count}xf32>\n}}")
