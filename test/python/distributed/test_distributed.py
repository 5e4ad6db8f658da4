"""Two gloo processes on loopback. Starting them is slow, so one launch of worker.py runs every case."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import aten_aot
from distributed.ranks import functional
from distributed.worker import CASES
from support import Function, runnable

RANKS = 2
TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """What the launch printed, and for each rank the traceback of each case, which is empty if it passed."""
    folder = tmp_path_factory.mktemp("distributed")
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}"]
    # The processes meet through files, because a TCP store listens on every interface whatever its address.
    torchrun += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={folder / 'agent'}"]
    torchrun += ["--local-addr=127.0.0.1"]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join([str(TESTS), str(TESTS.parents[1]), os.getenv("PYTHONPATH", "")]),
        "ATEN_AOT_CACHE_DIR": str(folder / "cache"),
    }
    launch = subprocess.run(
        [*torchrun, "-m", "distributed.worker", folder], env=environment, capture_output=True, text=True
    )
    return launch.stdout + launch.stderr, [json.loads(path.read_text()) for path in folder.glob("*.json")]


@pytest.mark.parametrize("case", CASES)
def test_on_two_ranks(case, outcomes):
    output, ranks = outcomes
    failures = [rank[case] for rank in ranks if rank.get(case)]
    assert not failures, "\n".join(failures)
    assert sum(case in rank for rank in ranks) == RANKS, f"the case did not finish:\n{output}"


def test_a_missing_process_group_is_named():
    model = Function(lambda x: functional.wait_tensor(functional.all_reduce(x + 1, "sum", "0")))
    compiled = runnable(model, (torch.ones(3),), target="cpu")
    assert {fallback.reason for fallback in compiled.report().fallbacks} == {
        "it communicates with other processes"
    }
    with pytest.raises(RuntimeError, match=r"all_reduce.*needs the process group '0'.*init_process_group"):
        compiled(torch.ones(3))


def test_point_to_point_communication_is_refused():
    model = Function(lambda x: functional.wait_tensor(functional.irecv(x, 1, 0, "0")))
    with pytest.raises(aten_aot.CompileError, match=r"irecv.*point-to-point"):
        aten_aot.compile(model, (torch.ones(3),))
