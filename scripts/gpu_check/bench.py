"""What a case is given, and what it gives back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Literal

OURS, EAGER, INDUCTOR = "aten-aot", "eager", "torch.compile"
PEERS = ("library", EAGER, INDUCTOR)

Aim = Literal["bandwidth", "cuBLAS", "torch.compile"]


@dataclass(frozen=True)
class Setup:
    """The GPU, and how to use it. The defaults describe the simulator."""

    gpu: str = "the simulator"
    device: str = "cpu"
    target: str = "cuda:sm_90"
    l2_bytes: int = 0
    memory_bytes: int = 0
    bytes_per_second: float = 0  # of a large copy, read and written
    small: bool = True
    peers: tuple[str, ...] = PEERS

    @property
    def simulate(self) -> bool:
        return self.device == "cpu"


@dataclass
class Record:
    name: str
    status: Literal["not reached", "unfinished", "ok", "failed"] = "not reached"
    error: str = ""
    checks: list[str] = field(default_factory=list)  # that have passed
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # that cost a figure, but are no wrong answer
    steps: dict[str, int] = field(default_factory=dict)  # of our call, by kind
    aim: Aim | None = None
    bytes: int = 0  # the least that a call can move
    flops: int = 0
    sets: int = 1  # of operands, which the calls take in turn
    # For each runner, the microseconds of a call in each round.
    in_graph: dict[str, list[float]] = field(default_factory=dict)
    from_python: dict[str, list[float]] = field(default_factory=dict)
    seconds: float = 0  # that the case took, with its compiles
    ends_process: bool = False  # it loses the CUDA context on purpose


class Bench:
    def __init__(self, setup: Setup, record: Record, pool: Connection) -> None:
        self.setup, self.record, self._pool = setup, record, pool

    def passed(self, check: str) -> None:
        """Tell the pool at once, since the time may run out before the case ends."""
        self.record.checks.append(check)
        self._pool.send(self.record)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Stop all other cases. They do not disturb a timing here, and a kernel that hangs here is ended."""
        if self.setup.simulate:
            yield
            return
        self._pool.send("alone")
        self._pool.recv()
        try:
            yield
        finally:
            self._pool.send("together")


Case = Callable[[Bench], None]  # it fails by raising an error, and can be pickled
