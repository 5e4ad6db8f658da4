"""Compare the random programs of a range of seeds with eager. Print each failure, shrunk, as Python."""

import argparse
import gc
import logging
import os
import sys
import tempfile

import torch

from .case import Case
from .generate import generate, kind_of
from .program import Kind
from .search import Search, batches
from .trial import attempt, script
from .worker import Worker


def _seeds(text):
    first, colon, end = text.partition(":")
    return range(int(first), int(end) if colon else int(first) + 1)


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("seeds", nargs="+", type=_seeds, metavar="SEED|FIRST:END", help="END is left out")
    parser.add_argument("--target", default="cpu", help="cpu, or cuda:ARCH in the simulator")
    parser.add_argument("--kind", type=Kind, choices=list(Kind), help="only the seeds of this kind")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as they were generated")
    parser.add_argument("--print", action="store_true", help="print the programs, and run nothing")
    options = parser.parse_args()
    seeds = [seed for span in options.seeds for seed in span if options.kind in (None, kind_of(seed))]
    if options.print:
        print(*(script([generate(seed)], options.target) for seed in seeds), sep="\n")
        return 0

    torch.set_num_threads(1)  # a thread pool does not survive a fork
    logging.disable(logging.ERROR)  # export logs what it then raises
    cache = tempfile.TemporaryDirectory(prefix="aten-aot-fuzz-")  # for torch.compile's graphs
    os.environ["ATEN_AOT_CACHE_DIR"] = cache.name
    gc.freeze()
    gc.set_threshold(50_000)
    worker = Worker(lambda programs: attempt(list(map(Case.of, programs)), options.target))
    search = Search(worker)
    try:
        for batch in batches(seeds):
            for failure in search.failures(batch):
                search.counts["fail"] += len(failure.programs)
                shrunk = failure if options.no_shrink else search.shrink(failure)
                print("".join(f"# {line}\n" for line in shrunk.message.splitlines()), end="")
                print(script(shrunk.programs, options.target), flush=True)
            print(f"up to seed {batch[-1].seed}: {_tally(search.counts)}", file=sys.stderr, flush=True)
    finally:
        worker.stop()
        cache.cleanup()
    print(f"# {len(seeds)} programs: {_tally(search.counts)}")
    print(f"# Fallbacks: {_tally(search.fallbacks) or 'none'}")
    return int(search.counts["fail"] > 0)


def _tally(counts):
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count)


if __name__ == "__main__":
    sys.exit(main())
