"""Prints a model that concatenates the given number of inputs, all in one kernel."""

import sys

count = int(sys.argv[1])
names = [f"%x{number}" for number in range(count)]
part, whole = "tensor<1xf32>", f"tensor<{count}xf32>"
print(f"func.func @main({', '.join(f'{name}: {part}' for name in names)}) -> {whole} {{")
print(f"  %y = aten.cat [{', '.join(names)}] : ({', '.join([part] * count)}) -> {whole}")
print(f"  return %y : {whole}\n}}")
