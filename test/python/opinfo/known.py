"""The samples that are expected to raise an error. No wrong result and no crash can be listed here."""

from typing import NamedTuple

from .verdicts import FAILURES, Outcome


class Known(NamedTuple):
    operator: str
    samples: tuple[int, ...] | None  # in every dtype; None for all that can be exported
    message: str  # a part of the error
    reason: str

    def covers(self, key):
        return key.operator == self.operator and (self.samples is None or key.index in self.samples)


KNOWN: list[Known] = []


def surprises(verdicts):
    """Return a line for each failure that is not known, and each known failure that did not happen."""
    lines = []
    for verdict in verdicts:
        known = next((known for known in KNOWN if known.covers(verdict.key)), None)
        if known and verdict.outcome == Outcome.MATCHES:
            lines.append(f"{verdict.key}: passes, but is listed as a known failure")
        elif verdict.outcome in FAILURES:
            is_expected = known and verdict.outcome == Outcome.REFUSED and known.message in verdict.detail
            lines += [] if is_expected else [str(verdict)]
    return lines
