"""Fixtures for every Python test."""

import os
import platform
from functools import partial

# The first two are read when torch loads.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler logs each start and stop
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads would starve the compiler
os.environ["ATEN_AOT_VERIFY"] = "1"  # the packaged LLVM has no assertions, so verify the IR after each pass

import pytest
import torch

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def empty_cache(tmp_path_factory):
    os.environ["ATEN_AOT_CACHE_DIR"] = str(tmp_path_factory.mktemp("graphs"))


@pytest.fixture(autouse=True, scope="session")
def emulated_instructions():
    from support import emulator

    if platform.machine() == "x86_64":
        emulator.install()


@pytest.fixture(params=["cpu", "cuda:sm_90"])
def target(request):
    """Each target that tests can run. CUDA artifacts run in the simulator."""
    return request.param


@pytest.fixture
def check(target):
    """`support.check`, once for each target."""
    import support

    return partial(support.check, target=target)
