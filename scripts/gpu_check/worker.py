"""A process of the pool. It runs the cases that it is sent, one after another."""

import sys
import time
import traceback
from multiprocessing.connection import Connection

from gpu_check.bench import Bench


def summarize(error: BaseException) -> str:
    """Return one line for the report, and leave the whole story in the log."""
    traceback.print_exception(error)
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


def serve(pool: Connection) -> None:
    while True:
        setup, record, case = pool.recv()
        start = time.monotonic()
        try:
            case(Bench(setup, record, pool))
            record.status = "ok"
        except Exception as error:  # whatever went wrong is the case's result
            print(f"== {record.name}", file=sys.stderr)
            record.status, record.error = "failed", summarize(error)
        record.seconds = time.monotonic() - start
        pool.send(record)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
