"""What became of a sample, and the journal that keeps it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import NamedTuple

DTYPES = ("float32", "bfloat16", "int64", "bool")


class Key(NamedTuple):
    operator: str
    dtype: str
    index: int  # among the samples of this operator and dtype

    def __str__(self):
        return f"{self.operator} in {self.dtype}, sample {self.index}"


class Outcome(StrEnum):
    MATCHES = "matches eager"
    REFUSED = "raises an error"
    WRONG = "gives a wrong result"
    CRASHES = "crashes or hangs"
    # These say nothing about the compiler.
    NO_EAGER = "eager fails"
    NO_EXPORT = "export fails"
    NO_REPLAY = "the exported program does not give eager's answer"


FAILURES = (Outcome.REFUSED, Outcome.WRONG, Outcome.CRASHES)
LEFT_OUT = (Outcome.NO_EAGER, Outcome.NO_EXPORT, Outcome.NO_REPLAY)


@dataclass(frozen=True)
class Verdict:
    key: Key
    outcome: Outcome
    detail: str = ""
    fallbacks: tuple[str, ...] = ()  # each an operator and the reason

    def __str__(self):
        return f"{self.key}: {self.outcome}" + (f": {self.detail}" if self.detail else "")


class Journal:
    """One verdict a line, so a run can stop anywhere. A later line replaces an earlier one."""

    def __init__(self, path):
        self._path = path
        self.verdicts = {}
        text = path.read_text() if path.exists() else ""
        whole_lines = text[: text.rfind("\n") + 1]
        if whole_lines != text:
            path.write_text(whole_lines)
        for fields in map(json.loads, whole_lines.splitlines()):
            key = Key(*fields["key"])
            outcome, fallbacks = Outcome(fields["outcome"]), tuple(fields["fallbacks"])
            self.verdicts[key] = Verdict(key, outcome, fields["detail"], fallbacks)

    @classmethod
    def of(cls, folder, target):
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder / f"{target}.jsonl")

    def add(self, verdict):
        self.verdicts[verdict.key] = verdict
        with self._path.open("a") as file:
            file.write(json.dumps(asdict(verdict)) + "\n")


def tally(verdicts):
    return Counter(verdict.outcome for verdict in verdicts)
