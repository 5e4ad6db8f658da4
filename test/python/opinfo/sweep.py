"""Runs trials in a worker process, and goes on in a new one when it crashes or hangs."""

import gc
import itertools
import logging
import multiprocessing
import warnings

import torch

from .trial import Trial
from .verdicts import Verdict

BATCH_SIZE = 64
PATIENCE = 600  # seconds, for one step of one batch


def sweep(samples, target, done=()):
    """Yield a verdict for each sample whose key is not in `done`. Each worker iterates `samples` anew."""
    done, alone = set(done), set()
    context = multiprocessing.get_context("fork")
    while True:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(samples, target, done, alone, sender), daemon=True)
        worker.start()
        sender.close()
        keys, outcome = [], None
        try:
            for message in _messages(receiver):
                if message is None:
                    return
                if isinstance(message, Verdict):
                    done.add(message.key)
                    yield message
                else:
                    keys, outcome = message
        finally:
            worker.kill()
            worker.join()

        if worker.exitcode >= 0 or done.issuperset(keys):
            raise RuntimeError(f"the worker ended with status {worker.exitcode} outside any sample")
        if len(keys) == 1:
            done.add(keys[0])
            yield Verdict(keys[0], outcome, f"the process was ended by signal {-worker.exitcode}")
        alone.update(keys)


def _messages(receiver):
    """Yield what the worker sends, until it dies or falls silent."""
    try:
        while receiver.poll(PATIENCE):
            yield receiver.recv()
    except EOFError:
        return


def _work(samples, target, done, alone, sender):
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)  # a thread pool does not survive a fork
    gc.freeze()  # or each collection would walk all of PyTorch
    gc.set_threshold(100_000)
    trial = Trial(target, lambda batch, outcome: sender.send(([sample.key for sample in batch], outcome)))
    pending = (sample for sample in samples if sample.key not in done)
    for is_alone, run in itertools.groupby(pending, lambda sample: sample.key in alone):
        while batch := list(itertools.islice(run, 1 if is_alone else BATCH_SIZE)):
            for verdict in trial.verdicts(batch):
                sender.send(verdict)
    sender.send(None)
