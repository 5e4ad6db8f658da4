"""Print three functions, each a long chain of index arithmetic."""

LINKS = 40
ANY, WIDE, TALL = "tensor<?xf32>", "tensor<6x35xf32>", "tensor<35x6xf32>"


def function(name, tensor, link, first="", last=None):
    print(f"func.func @{name}(%v0: {tensor}) -> {tensor} {{\n{first}")
    for step in range(LINKS):
        print(link.format(before=f"%v{step}", after=f"%v{step + 1}"))
    last = last or f"aten.neg %v{LINKS} : {tensor}"
    print(f"%result = {last}\nreturn %result : {tensor}\n}}")


function("slices", ANY, f"{{after}} = aten.slice {{before}}, 0, 1, -1 : {ANY}")
function(
    "shuffles",
    WIDE,
    f"{{before}}_t = aten.permute {{before}}, [1, 0] : ({WIDE}) -> {TALL}\n"
    f"{{after}} = aten.reshape {{before}}_t, [6, 35] : ({TALL}) -> {WIDE}",
)
function(
    "sizes",
    ANY,
    "{after}_n = aten.sym max {before}_n, {before}_n : (index, index) -> index",
    first=f"%v0_n = aten.sym_size %v0[0] : {ANY}",
    last=f"aten.mul %v0, %v{LINKS}_n : ({ANY}, index) -> {ANY}",
)
