"""Prints a module of the kind and the size that the arguments name."""

import sys

T = "tensor<4xf32>"


def function(lines, arguments=f"%v0: {T}", name="@main"):
    return "\n".join([f"func.func {name}({arguments}) {{", *lines, "return }\n"])


def with_attribute(value):
    return f"func.func @main() attributes {{test.value = {value}}} {{ return }}"


def brackets(depth):
    return with_attribute("[" * (depth - 1) + "]" * (depth - 1))


def regions(depth):
    return "module {" * depth + "}" * depth


def types(depth):
    return with_attribute("tuple<() -> " * depth + "i1" + ">" * depth)


def locations(depth):
    aliases = [f'#l{level + 1} = loc("name"(#l{level}))' for level in range(depth)]
    return "\n".join(["#l0 = loc(unknown)", *aliases, f"func.func @main() {{ return }} loc(#l{depth})"])


def doubling_aliases(count):
    aliases = [f"#a{level + 1} = [#a{level}, #a{level}]" for level in range(count)]
    return "\n".join(["#a0 = 0", *aliases, with_attribute(f"#a{count}")])


def affine(count):
    return with_attribute(f"affine_map<(i) -> ({'-' * count}i)>")


def quoted_brackets(count):
    return f"// {'(' * count}\n" + with_attribute('"\\"' + "[" * count + '"')


def lists(depth):
    return function([f'aten.call "my.op.default"(x = {"[" * depth}{"]" * depth}) {{effectful}} : () -> ()'])


def rank(count):
    type = f"tensor<{'1x' * count}f32>"
    return f"func.func @main(%x: {type}) -> {type} {{ %y = aten.neg %x : {type} return %y : {type} }}"


def ops(count):
    return function(f"%v{number + 1} = aten.neg %v{number} : {T}" for number in range(count))


def chain(count):
    lines = [f"%v{number + 1} = aten.sin %v{number} : {T}" for number in range(count)]
    return "\n".join([f"func.func @main(%v0: {T}) -> {T} {{", *lines, f"return %v{count} : {T} }}"])


def doubling_decompositions(depth):
    def level(number):
        call = f'aten.call "my.op.default"(x = %v0) {{decomposition = @f{number + 1}}} : ({T}) -> ()'
        return function([call, call] * (number < depth), name=f"{'private' * bool(number)} @f{number}")

    return "".join(map(level, range(depth + 1)))


def _size_after(step, count):
    return "\n".join(
        [
            "func.func @main(%s0: index) -> tensor<?xf32> {",
            *(f"%s{n + 1} = aten.sym {step} %s{n}, %s{n} : (index, index) -> index" for n in range(count)),
            f"%y = aten.full [%s{count}], 1.0 : (index) -> tensor<?xf32>",
            "return %y : tensor<?xf32> }",
        ]
    )


def long_size(count):
    return _size_after("max", count)


def squared_size(count):
    return _size_after("mul", count)


print(globals()[sys.argv[1]](int(sys.argv[2])))
