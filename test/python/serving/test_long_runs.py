"""Many threads, many calls and many loads. With -s, the tests print what they measure."""

import ctypes
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

import aten_aot
from support import runnable

THREADS, WIDTH = 8, 32


class Net(nn.Module):
    """Packed and plain weights, several kernels, and a call of LibTorch between them."""

    def __init__(self):
        super().__init__()
        self.up, self.norm, self.down = nn.Linear(WIDTH, 64), nn.LayerNorm(64), nn.Linear(64, WIDTH)
        self.requires_grad_(False)

    def forward(self, x):
        return self.down(self.norm(self.up(x).tanh()))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = Net(), tmp_path_factory.mktemp("runs") / "net.aot"
    options = {"dynamic_shapes": ({0: Dim("rows")},), "force_fallback": ["aten.tanh"]}
    aten_aot.compile(model, (torch.ones(4, WIDTH),), **options).save(path)
    return model, path


def in_threads(work):
    start = threading.Barrier(THREADS)

    def run(index):
        start.wait()
        return work(index)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def answers(compiled, model, inputs):
    """Return the compiled model's results, which threads must then match bit for bit."""
    compiled.load_weights(model.state_dict())
    results = [compiled(x) for x in inputs]
    assert_close(results, [model(x) for x in inputs])
    return results


def test_eight_threads_make_10000_calls(saved):
    inputs = [torch.randn(rows, WIDTH) for rows in (1, 2, 7, 16, 33, 64, 300)]
    expected = answers(aten_aot.load(saved[1]), saved[0], inputs)
    compiled = aten_aot._api._open(saved[1], None, defer=True)  # they race to prepare it

    def count_right(thread):
        cases = [(thread + call) % len(inputs) for call in range(10_000 // THREADS)]
        return sum(torch.equal(compiled(inputs[case]), expected[case]) for case in cases)

    assert sum(in_threads(count_right)) == 10_000


def test_each_answer_is_wholly_old_or_new_during_swaps(saved):
    compiled, models, x = aten_aot.load(saved[1]), [Net(), Net()], torch.randn(9, WIDTH)
    expected = [answers(compiled, model, [x])[0] for model in models]

    def count_matches(thread):
        counts = torch.zeros(2, dtype=torch.long)
        for call in range(10_000 // THREADS):
            if call % 10 == thread:
                compiled.load_weights(models[call // 10 % 2].state_dict())
            result = compiled(x)
            counts += torch.tensor([torch.equal(result, each) for each in expected])
        return counts

    counts = sum(in_threads(count_matches))
    print(f"\nanswers of each set: {counts.tolist()}")
    assert counts.sum() == 10_000 and counts.all()


def test_threads_share_a_simulated_gpu():
    model, inputs = Net(), torch.randn(THREADS, 3, WIDTH)
    compiled = runnable(model, (inputs[0],), target="cuda:sm_90")
    results = in_threads(lambda thread: [compiled(inputs[thread]) for _ in range(20)])
    assert_close(results, [[model(x)] * 20 for x in inputs])


def test_a_call_releases_the_gil():
    class Wait(nn.Module):
        def forward(self, flags):
            def is_unset(count):
                return (flags[0] == 0) & (count < 100_000_000)

            return torch.while_loop(is_unset, lambda count: (count + 1,), (torch.zeros_like(flags[0]),))[0]

    flags = torch.zeros(1, dtype=torch.long)
    compiled = aten_aot.compile(Wait(), (flags,))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(compiled, flags)
        with pytest.raises(TimeoutError):
            call.result(timeout=0.05)
        flags.fill_(1)
        assert call.result() < 100_000_000


def test_running_out_of_memory_leaves_the_model_usable(saved):
    compiled, x = aten_aot.load(saved[1]), torch.randn(1, WIDTH)
    for rows, message in [(2**50, "can't allocate memory"), (2**57, "overflow|too large")]:
        with pytest.raises(RuntimeError, match=message):
            compiled(x.expand(rows, WIDTH))
    assert_close(compiled(x), saved[0](x))


class Usage(NamedTuple):
    resident_bytes: int
    heap_bytes: int
    mappings: int
    descriptors: int

    @staticmethod
    def now():
        gc.collect()
        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = MallocInfo
        heap = mallinfo()
        return Usage(
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"),
            heap.uordblks + heap.hblkhd,
            len(Path("/proc/self/maps").read_text().splitlines()),
            len(os.listdir("/proc/self/fd")),
        )


class MallocInfo(ctypes.Structure):
    _names = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in _names.split()]


def assert_flat(step, count):
    """The heap's count would show a leak that free memory hides from the resident size."""
    for index in range(count // 10):
        step(index)
    before = Usage.now()
    for index in range(count):
        step(index)
    growth = Usage(*(new - old for new, old in zip(Usage.now(), before, strict=True)))
    print(f"\ngrowth over {count} steps: {growth}")
    assert growth.resident_bytes < 2 << 20 and growth.heap_bytes < 64 << 10
    assert growth.mappings < 10 and growth.descriptors <= 0


def test_memory_is_flat_over_100000_calls(saved):
    compiled, x = aten_aot.load(saved[1]), torch.randn(97, WIDTH)
    assert_flat(lambda index: compiled(x[: index * 37 % 97 + 1]), 100_000)


def test_memory_is_flat_over_200_loads(saved):
    x = torch.randn(3, WIDTH)
    assert_flat(lambda _: aten_aot.load(saved[1])(x), 200)


def test_memory_is_flat_over_200_swaps(saved):
    compiled, weights = aten_aot.load(saved[1]), Net().state_dict()
    assert_flat(lambda _: compiled.load_weights(weights), 200)
