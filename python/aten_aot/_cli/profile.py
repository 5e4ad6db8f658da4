"""Run an artifact, and tell where the time of a call goes."""

import argparse
from pathlib import Path

from aten_aot._cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .aot file")
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FILE",
        help="a safetensors file, as for aten-aot-run (default: made up)",
    )
    parser.add_argument("--trace", type=Path, metavar="FILE", help="also write a JSON trace, for Perfetto")
    parser.add_argument("--entry", metavar="NAME", help="the entry point to call, if there are several")
    parser.add_argument("--device", help="cpu, cuda or cuda:N")
    parser.add_argument(
        "--simulate",
        action="store_true",
        help="run a CUDA artifact on the CPU, for counters instead of times",
    )
    arguments.add_output(parser)


def run(options: argparse.Namespace) -> None:
    from aten_aot import _native
    from aten_aot._inspect import inputs
    from aten_aot._inspect.profile.measure import profile, time_load

    if options.simulate and options.trace:
        raise ValueError("--trace does not go with --simulate, whose time says nothing about a GPU's")
    for output in (options.output, options.trace):
        arguments.check_output(output, options.model, options.inputs)
    if options.trace and options.output and options.trace.resolve() == options.output.resolve():
        raise ValueError(f"--trace and -o both name {options.output}")

    model, load = time_load(
        lambda: _native.Model.load(options.model, options.device, options.simulate, defer=True)
    )
    if options.simulate and model.device_type != "cuda":
        raise ValueError(f"only a CUDA artifact can be simulated, but {options.model} is for {model.target}")
    entry, device = options.entry, model.device()
    if options.inputs:
        result = profile(model, entry, inputs.read_inputs(options.inputs, model, entry, device), load)
    else:
        result = inputs.try_made_up(model, entry, device, lambda values: profile(model, entry, values, load))
    if options.trace:
        result.save_trace(options.trace)
    arguments.write_output(options.output, result.render(arguments.chosen_format(options)))
