"""The smaller of the benchmark's architectures match eager. `scripts/benchmark architectures` checks all."""

import pytest
import torch
import torchvision
import transformers
from torch.utils._pytree import tree_leaves

from benchmarks.architectures import Adapter
from benchmarks.case import Case, Settings
from benchmarks.recipes import exportable_detectors
from support import runnable

SETTINGS = Settings(torch.get_num_threads())


def check_case(name):
    """Return the compiled model's results for each of the case's inputs, and the names of its fallbacks."""
    case = Case(name, SETTINGS)
    compiled = runnable(case.export(), target="cpu")
    results = []
    for args in (case.args, *case.other_args):
        results.append(compiled(*args))
        case.check(tree_leaves(results[-1]), args)
    return results, {fallback.operator for fallback in compiled.report().fallbacks}


@pytest.mark.parametrize("name", ["squeezenet", "mamba", "wav2vec2"])
def test_matches_eager_without_fallbacks(name):
    assert not check_case(name)[1]


def test_lstm_takes_any_length():
    results, fallbacks = check_case("lstm")
    assert [result.shape[1] for result in results] == [100, 4, 251]
    assert not fallbacks


def test_detector_with_and_without_detections():
    ((found, *_), (nothing, *_)), _ = check_case("faster_rcnn")
    assert len(found) > 10
    assert nothing.shape == (0, 4)


def test_encoder_decoder_with_padding(check):
    def call(model, source, mask, target):
        return model(input_ids=source, attention_mask=mask, decoder_input_ids=target).logits

    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_heads": 4, "num_layers": 1}
    config = transformers.T5Config(vocab_size=50, use_cache=False, **sizes)
    model = Adapter(transformers.T5ForConditionalGeneration(config), call).eval()
    mask = (torch.arange(9) < torch.tensor([[9], [4]])).long()
    check(model, (torch.randint(50, (2, 9)), mask, torch.randint(50, (2, 5))), normwise=True)


def test_a_detector_that_has_never_run_compiles_as_a_module():
    """Its first call fills caches, which the compiler must tell from state."""
    detector = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights=None, weights_backbone=None, min_size=64, max_size=64
    )
    images = [torch.rand(3, 64, 64)]
    with exportable_detectors():
        compiled = runnable(detector.eval(), (images,), target="cpu")
    with torch.no_grad():
        torch.testing.assert_close(compiled(images)[0]["scores"], detector(images)[0]["scores"])
