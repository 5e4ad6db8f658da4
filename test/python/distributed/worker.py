"""What torchrun starts on each rank: `worker FOLDER` leaves its outcomes in FOLDER/RANK.json."""

import json
import os
import sys
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from . import artifacts, training

CASES = {case.__name__: case for case in (*artifacts.CASES, *training.CASES)}


def main(folder):
    place = {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    dist.init_process_group("gloo", Path(folder, "store").as_uri(), timedelta(minutes=3), **place)
    outcomes = {}
    for name, case in CASES.items():
        torch.manual_seed(0)
        try:
            case()
            outcomes[name] = ""
        except Exception:
            outcomes[name] = f"on rank {dist.get_rank()}: {traceback.format_exc()}"
        Path(folder, f"{dist.get_rank()}.json").write_text(json.dumps(outcomes))
        if outcomes[name]:
            sys.exit(outcomes[name])  # the ranks are out of step, so torchrun must end the other one too
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
