"""What `torch.compile(..., options={...})` may say."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from aten_aot import _arguments


@dataclasses.dataclass(frozen=True)
class Options:
    target: str | None = None
    simulate: bool = False
    cuda_graphs: bool = False
    fallback: bool = True
    force_fallback: Sequence[str] = ()
    inexact_rewrites: bool = True
    libraries: str = "auto"

    @staticmethod
    def parse(given: Mapping[str, Any]) -> "Options":
        known = [field.name for field in dataclasses.fields(Options)]
        for name in given:
            if name not in known:
                raise TypeError(f"unknown option '{name}': the aten_aot back end takes {', '.join(known)}")
        options = Options(**given)
        if options.target is not None:
            _arguments.check_target(options.target)
        _arguments.check_libraries(options.libraries)
        if options.simulate and not (options.target or "").startswith("cuda"):
            raise ValueError('simulate needs a CUDA target, such as "cuda:sm_90"')
        return dataclasses.replace(options, force_fallback=_arguments.fallback_names(options.force_fallback))
