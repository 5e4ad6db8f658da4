"""Reads assembly, and describes the innermost loop of each kernel that has the most multiply-adds."""

import re
import sys

PRODUCT = re.compile(r"\b(vfmadd\d+ps|vdpbf16ps|fmla|vpdpbusd|vpmaddubsw|sdot|tdpb\w+)\b")
STACK = re.compile(r"\(%rsp|\[sp\b|Spill|Reload")
# A label, straight code, and a branch back.
LOOP = re.compile(r"^(\.LBB\w+):.*\n((?:(?!\.LBB).*\n)*?)\s+(?:j\w+|b\.\w+|cbn?z)\s.*\1$", re.MULTILINE)

for name, code in re.findall(r"^(kernel_\d+):(.*?)^\.Lfunc_end", sys.stdin.read(), re.MULTILINE | re.DOTALL):
    hottest = max((body for _, body in LOOP.findall(code)), key=lambda b: len(PRODUCT.findall(b)), default="")
    if products := PRODUCT.findall(hottest):
        stack = [line for line in hottest.splitlines() if STACK.search(line)]
        print(f"{name}: {len(products)} of {products[0]}, {len(stack)} on the stack", *stack, sep="\n")
