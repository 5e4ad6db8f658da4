"""Compiles many samples as one model, and looks at them one by one only when something fails."""

import contextlib
import io
import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from torch import nn
from torch.fx import traceback

import aten_aot

from .judge import Call, difference
from .verdicts import Outcome, Verdict

SOURCE = "sample"  # each sample's operators claim the line of this file that is its place in the batch


class Batch(nn.Module):
    def __init__(self, samples):
        super().__init__()
        self._samples = samples
        self.raised = []  # the samples that raised an error, with it

    def forward(self, *inputs):
        results = []
        for line, (sample, tensors) in enumerate(zip(self._samples, inputs, strict=True), 1):
            with traceback.preserve_node_meta():
                traceback.set_stack_trace([f'File "{SOURCE}", line {line}, in forward\n'])
                try:
                    results.append(sample(tensors))
                except Exception as error:
                    self.raised.append((sample, error))
                    results.append([])
        if self.raised:
            raise self.raised[0][1]
        return results


class Trial:
    def __init__(self, target, announce):
        """`announce` learns, before each step, the samples and what a crash would say about them."""
        self._target = target
        self._announce = announce

    def verdicts(self, samples):
        if not samples:
            return
        batch, outcome = Batch(samples), Outcome.NO_EAGER
        try:
            self._announce(samples, outcome)
            want = _call(batch, samples)
            self._announce(samples, outcome := Outcome.NO_EXPORT)
            with contextlib.redirect_stderr(io.StringIO()):  # a failing export prints its graph
                program = torch.export.export(batch, _inputs(samples))
        except Exception as error:
            yield from self._without_culprits(samples, batch.raised, outcome, error)
            return

        self._announce(samples, Outcome.CRASHES)
        try:
            compiled = self._compile(program)
            got = _call(compiled, samples)
        except Exception as error:
            if len(samples) > 1:
                yield from self._by_halves(samples)
            else:
                crashed = isinstance(error, aten_aot.CompileError) and "ended by signal" in str(error)
                outcome = Outcome.CRASHES if crashed else Outcome.REFUSED
                yield self._failure(samples[0], program, want[0], outcome, _summary(error))
            return

        problems = list(map(difference, samples, got, want))
        fallbacks = _fallbacks(compiled, len(samples))
        for sample, problem, eager_calls in zip(samples, problems, fallbacks, strict=True):
            if not problem:
                yield Verdict(sample.key, Outcome.MATCHES, fallbacks=eager_calls)
        suspects = {sample: problem for sample, problem in zip(samples, problems, strict=True) if problem}
        if len(samples) == 1 and suspects:
            yield self._failure(samples[0], program, want[0], Outcome.WRONG, problems[0])
        elif suspects:
            yield from self._investigate(samples, suspects)

    def _compile(self, program):
        compiled = aten_aot.compile(program, target=self._target)
        if not self._target.startswith("cuda"):
            return compiled
        with tempfile.TemporaryDirectory() as folder:
            compiled.save(Path(folder, "batch.aot"))
            return aten_aot.load(Path(folder, "batch.aot"), simulate=True)

    def _by_halves(self, samples):
        yield from self.verdicts(samples[: len(samples) // 2])
        yield from self.verdicts(samples[len(samples) // 2 :])

    def _without_culprits(self, samples, raised, outcome, error):
        """Eager or export has failed, either inside some samples or on the model as a whole."""
        if len(samples) == 1:
            yield Verdict(samples[0].key, outcome, _summary(error))
        elif not raised:
            yield from self._by_halves(samples)
        else:
            culprits = [sample for sample, _ in raised]
            for sample in culprits:
                yield from self.verdicts([sample])  # one failure may have caused the next
            yield from self.verdicts([sample for sample in samples if sample not in culprits])

    def _investigate(self, samples, suspects):
        """A sample that draws too many random numbers makes later ones differ, so try each alone."""
        cleared = []
        for sample in suspects:
            (verdict,) = self.verdicts([sample])
            if verdict.outcome == Outcome.MATCHES:
                cleared.append(sample)
            else:
                yield verdict
        if len(cleared) == len(suspects):
            for sample, problem in suspects.items():
                yield Verdict(sample.key, Outcome.WRONG, f"only beside other samples: {problem}")
        elif cleared:
            yield from self.verdicts([s for s in samples if s in cleared or s not in suspects])

    def _failure(self, sample, program, want, outcome, detail):
        """The compiler is at fault only if the exported program itself is right."""
        self._announce([sample], Outcome.NO_REPLAY)
        try:
            problem = difference(sample, _call(program.module(), [sample])[0], want)
        except Exception as error:
            problem = _summary(error)
        return (
            Verdict(sample.key, Outcome.NO_REPLAY, problem)
            if problem
            else Verdict(sample.key, outcome, detail)
        )


def _inputs(samples):
    return tuple(sample.inputs() for sample in samples)


def _call(model, samples):
    inputs = _inputs(samples)
    torch.default_generator.manual_seed(0)
    return list(map(Call, model(*inputs), inputs))


def _fallbacks(compiled, count):
    """For each sample, its operators that run in eager. One of unknown origin counts against all."""
    by_place = defaultdict(set)
    for fallback in compiled.report().fallbacks:
        by_place[fallback.location].add(f"{fallback.operator}: {fallback.reason}")
    own = [by_place.pop(f"{SOURCE}:{line}", set()) for line in range(1, count + 1)]
    return [tuple(sorted(calls.union(*by_place.values()))) for calls in own]


def _summary(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
