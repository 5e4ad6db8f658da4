"""Forks, signals and kills."""

import os
import signal
import subprocess
import sys
import threading

import pytest
import torch

import aten_aot
from aten_aot import _compiler
from support import Function

FORK = """
import os, signal, torch, aten_aot
torch.set_num_threads(2)
model, x = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Tanh()), torch.ones(256, 512)
compiled = aten_aot.compile(model, (x,), force_fallback=["aten.tanh"])

def in_child(work):
    if os.fork() == 0:
        signal.alarm(20)
        os._exit(0 if work() else 1)
    return os.wait()[1] == 0

def is_right():
    return torch.allclose(compiled(x), model(x), atol=1e-4)

assert in_child(is_right)
assert is_right() and in_child(lambda: is_right() and in_child(is_right))
assert is_right() and torch.get_num_threads() == 2
"""


def test_calls_in_forked_children():
    subprocess.run([sys.executable, "-c", FORK], check=True, timeout=300)


entered, may_leave = threading.Event(), threading.Event()


@torch.library.custom_op("processes::wait", mutates_args=())
def wait(x: torch.Tensor) -> torch.Tensor:
    entered.set()
    may_leave.wait()
    return x.clone()


wait.register_fake(torch.empty_like)


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.nn.Buffer(torch.zeros(2))

    def forward(self, x):
        return self.total.add_(wait(x)) * 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_child_does_not_wait_for_a_call_of_its_parent():
    compiled, x = aten_aot.compile(Total(), (torch.ones(2),)), torch.ones(2)
    (thread := threading.Thread(target=compiled, args=(x,))).start()
    entered.wait()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(20)
            with pytest.raises(RuntimeError, match="forked while another thread"):
                compiled.state()
            status = int(compiled.new_instance().state()["total"].any())
        finally:
            os._exit(status)
    may_leave.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0 and compiled(x).tolist() == [2, 2]


def test_a_signal_handler_ends_a_loop_and_the_model_stays_usable():
    def count(n):
        return torch.while_loop(lambda i: i < n, lambda i: (i + 1,), (torch.zeros_like(n),))[0]

    compiled = aten_aot.compile(Function(count), (torch.tensor(3),))
    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            compiled(torch.tensor(2**60))
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert compiled(torch.tensor(5)) == 5 and torch.is_grad_enabled()


def scaled(x):
    return x * torch.tensor([1.5] * 20)


@pytest.mark.parametrize(
    "work",
    [
        lambda x: aten_aot.compile(torch.nn.Linear(20, 2), (x,)),
        lambda x: aten_aot.verify(torch.nn.Linear(20, 2), (x,)),
        lambda x: torch.compile(scaled, backend="aten_aot")(x),
    ],
    ids=["compile", "verify", "torch.compile"],
)
def test_a_compile_has_no_file_that_a_kill_could_leave(work, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setenv("ATEN_AOT_CACHE_DIR", str(tmp_path / "cache"))
    seen, compile_file = [], _compiler.compile_file

    def compile_and_look(*arguments):
        phases = compile_file(*arguments)
        seen.append([path for path in scratch.rglob("*") if path.is_file()])
        return phases

    monkeypatch.setattr(_compiler, "compile_file", compile_and_look)
    work(torch.ones(20))
    assert seen == [[]]
