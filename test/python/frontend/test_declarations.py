"""The compiler's declarations must say what PyTorch's registry says."""

import torch

from aten_aot import _compiler


def test_every_declared_schema_is_pytorchs():
    listed = _compiler.listed_operators()
    assert len(listed) > 100
    wrong = []
    for _, name, text in listed:
        declared = torch._C.parse_schema("aten::" + text)
        packet = getattr(torch.ops.aten, declared.name.removeprefix("aten::"), None)
        overload = getattr(packet, declared.overload_name or "default", None)
        if overload is None or str(overload._schema) != str(declared) or str(overload) != name:
            wrong.append(f"{declared} is {overload and overload._schema}")
    assert not wrong, "\n".join(wrong)
