"""Takes a step of training under autocast through torch.compile, and holds it against eager."""

import traceback
import warnings

import torch

from support.compare import NORM_TOLERANCE

from .case import Outcome
from .program import noise

_MULTIPLE = 3  # of eager's own distance from a run in f32


def attempt_training(case, target, backend="aten_aot"):
    options = {} if target == "cpu" else {"options": {"target": target, "simulate": True}}
    torch._dynamo.reset()
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "aten-aot")  # a graph that runs in eager tests nothing
            compiled = torch.compile(case.function, backend=backend, fullgraph=True, **options)
            got = _step(case, compiled, case.setting.autocast)
            eager, wide = _step(case, case.function, case.setting.autocast), _step(case, case.function, None)
    except Exception:
        return Outcome(traceback.format_exc())
    message = _difference(got, eager, wide, NORM_TOLERANCE[case.setting.autocast])
    return Outcome(mismatches={case.name: f"call 0: {message}"} if message else {})


@torch.enable_grad()
def _step(case, function, dtype):
    """Return the results, the gradients, the buffers and the generator's next draw, by name."""
    tensors = {source.name: source.make(0).requires_grad_(not source.is_buffer) for source in case.sources}
    torch.manual_seed(1)
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        results = function(*tensors.values())
    sum((result.float() * noise(0, result.shape)).sum() for result in results).backward()
    found = {f"result {number}": result.detach() for number, result in enumerate(results)}
    found |= {f"the gradient of {name}": x.grad for name, x in tensors.items() if x.requires_grad}
    found |= {name: x for name, x in tensors.items() if not x.requires_grad}
    return found | {"the next draw": torch.randint(2**31, ())}


def _difference(got, eager, wide, tolerance):
    typical = max(x.double().square().mean().sqrt() for name, x in wide.items() if "gradient" in name)
    for name, want in eager.items():
        if got[name] is None or (got[name].shape, got[name].dtype) != (want.shape, want.dtype):
            return f"{name} has another shape or dtype"
        if not want.is_floating_point():
            if not torch.equal(got[name], want):
                return f"{name} differs"
            continue
        ours, theirs, exact = got[name].double(), want.double(), wide[name].double()
        error, own, size = (
            min((ours - theirs).norm(), (ours - exact).norm()),
            (theirs - exact).norm(),
            exact.norm(),
        )
        if own > size:  # it is only noise around 0, as the gradient of a bias before a norm is
            size = typical * want.numel() ** 0.5
        if not error <= _MULTIPLE * own + tolerance * size:
            return f"{name} is off by {error:.1e} in {size:.1e}, and eager by {own:.1e}"
    return None
