"""Compile the samples of PyTorch's OpInfo database, and compare each with eager.

The status is 1 if a sample fails that is not listed in test/python/opinfo/known.py, or a listed one passes.
"""

import argparse
import fnmatch
import sys
from pathlib import Path

from . import known
from .verdicts import DTYPES, FAILURES, Journal, Outcome, tally


def _count(text):
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, got '{text}'")
    return int(text)


def _parser():
    parser = argparse.ArgumentParser(prog="scripts/opinfo", description=__doc__)
    add = parser.add_argument
    add(
        "operators",
        nargs="*",
        metavar="OPERATOR",
        help="names or patterns, such as 'linalg.*' (default: all)",
    )
    add("--dtype", action="append", choices=DTYPES, help="may be repeated (default: all)")
    add("--target", default="cpu", help="cpu, or cuda:ARCH to run in the simulator (default: cpu)")
    add("--groups", type=_count, metavar="N", help="choose only N pairs of an operator and a dtype")
    add("--each", type=_count, metavar="N", help="choose only N samples of each pair")
    add("--seed", type=int, default=0, help="for these choices")
    add("--journals", type=Path, metavar="DIR", help="keep the verdicts in DIR, and skip those that it has")
    add("--again", action="store_true", help="replace the verdicts that the journal has")
    add("--docs", action="store_true", help="run nothing, and write docs/operators.md")
    return parser


def _operators(parser, patterns, names):
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no operator of the database matches '{pattern}'")
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"])]


def main():
    parser = _parser()
    options = parser.parse_args()
    if options.docs:
        from . import page

        page.write(options.journals)
        return 0

    from . import database, sweep

    operators = _operators(parser, options.operators, list(database.OPERATORS))
    dtypes = [dtype for dtype in DTYPES if dtype in (options.dtype or DTYPES)]
    selection = database.Selection(operators, dtypes, options.groups, options.each, options.seed)
    journal = options.journals and Journal.of(options.journals, options.target)
    verdicts = {}
    if journal and not options.again:
        pairs = set(selection.pairs())
        verdicts = {key: v for key, v in journal.verdicts.items() if (key.operator, key.dtype) in pairs}

    for verdict in sweep.sweep(selection, options.target, done=verdicts):
        verdicts[verdict.key] = verdict
        if journal:
            journal.add(verdict)
        if sys.stderr.isatty():
            failed = f"{verdict}\n" if verdict.outcome in FAILURES else ""
            print(f"\r\033[K{failed}{len(verdicts)} samples, at {verdict.key}", end="", file=sys.stderr)
    if sys.stderr.isatty():
        print(file=sys.stderr)

    surprises = known.surprises(verdicts.values())
    counts = tally(verdicts.values())
    print(*surprises, *(f"{counts[outcome]:6} {outcome}" for outcome in Outcome), sep="\n")
    return int(bool(surprises))


if __name__ == "__main__":
    sys.exit(main())
