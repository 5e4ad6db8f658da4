"""Compile ResNet-18, classify a photograph with it, and compare the answer and the time with eager's."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import skimage.data
import timm
import torch
from PIL import Image
from torch import Tensor, nn

import aten_aot

MODEL = "resnet18.a1_in1k"
GPU_TARGET = "cuda:sm_90"
TOLERANCE = 2e-5  # the relative error that rounding in f32 explains


def load_model() -> nn.Module:
    try:
        model = timm.create_model(MODEL, pretrained=True)
        print(f"Model      timm/{MODEL}, pretrained")
    except Exception as error:  # the hub's client has many ways to say that there is no network
        torch.manual_seed(0)
        model = timm.create_model(MODEL, pretrained=False, zero_init_last=False)
        print(f"Model      ResNet-18 with seeded weights, so its answer means nothing: timm/{MODEL}")
        print(f"           could not be downloaded ({type(error).__name__})")
    return model.eval()


def load_photo(model: nn.Module) -> Tensor:
    print("Photograph Chelsea the cat, from scikit-image")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return transform(Image.fromarray(skimage.data.chelsea())).unsqueeze(0)


def answer(logits: Tensor) -> str:
    probability, index = logits[0].softmax(0).max(0)
    return f"{timm.data.ImageNetInfo().index_to_description(int(index))} ({probability:.1%})"


def milliseconds(models: list[Callable[[Tensor], Tensor]], photo: Tensor) -> list[float]:
    """The median time of each model. They take turns, so that other load on the machine hits them alike."""
    samples: list[list[float]] = [[] for _ in models]
    for _ in range(5):
        for model, times in zip(models, samples, strict=True):
            for _ in range(5):
                start = time.perf_counter()
                model(photo)
                times.append(1000 * (time.perf_counter() - start))
    return [statistics.median(times) for times in samples]


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(), metavar="DIR", help="where the artifacts go")
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)
    cpu_path, gpu_path = folder / "resnet18.aot", folder / "resnet18-sm_90.aot"

    model = load_model()
    photo = load_photo(model)

    start = time.perf_counter()
    program = torch.export.export(model, (photo,))
    aten_aot.compile(program).save(cpu_path)
    compiled = aten_aot.load(cpu_path)
    report = compiled.report()
    print(f"Compiled   in {time.perf_counter() - start:.1f} s, to {cpu_path}")
    print(f"           {report.kernel_count} kernels, {len(report.fallbacks)} fallbacks to LibTorch")

    got, want = compiled(photo), model(photo)
    error = (got - want).norm() / want.norm()
    ours, eager = milliseconds([compiled, model], photo)
    print(f"aten-aot   {ours:6.1f} ms  {answer(got)}")
    print(f"eager      {eager:6.1f} ms  {answer(want)}")
    print(f"Error      {error:.1e}, relative to eager's logits")

    aten_aot.compile(program, target=GPU_TARGET).save(gpu_path)
    print(f"GPU        compiled for {GPU_TARGET} and not run, to {gpu_path}")

    if not error <= TOLERANCE:
        print("error: the compiled model differs from eager by more than rounding", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
