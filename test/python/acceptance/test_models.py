"""Whole models at small sizes, fixed and changing from call to call."""

from functools import partial

import pytest
import torch
import transformers
from torch.export import Dim

import support
from benchmarks import workloads


@pytest.fixture
def check_model(check):
    return partial(check, normwise=True)


def tokens(*size):
    return (torch.randint(1, 100, size),)


def tiny_bert():
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 2}
    config = transformers.BertConfig(vocab_size=100, **sizes)
    return workloads.FirstOutput(transformers.BertModel(config)).eval()


def test_resnet18_with_any_batch(check_model):
    first, *more = ((torch.randn(batch, 3, 64, 96),) for batch in (2, 1, 5))
    module, _ = workloads.build("resnet18")
    check_model(module, first, dynamic_shapes=({0: Dim("batch", min=1, max=64)},), more_args=more)


def test_mobilenet_v2(check_model):
    module, _ = workloads.build("mobilenet_v2")
    check_model(module, (torch.randn(1, 3, 64, 64),))


def test_bert_with_any_batch_and_length(check_model):
    dims = {0: Dim("batch", min=2, max=64), 1: Dim("length", min=2, max=512)}
    check_model(tiny_bert(), tokens(2, 32), dynamic_shapes=(dims,), more_args=[tokens(3, 7), tokens(2, 129)])


def test_gpt2_with_tied_embedding(check_model):
    config = transformers.GPT2Config(vocab_size=100, n_embd=48, n_layer=2, n_head=4, use_cache=False)
    check_model(workloads.FirstOutput(transformers.GPT2LMHeadModel(config)).eval(), tokens(1, 19))


def test_segformer(check_model):
    config = transformers.SegformerConfig(depths=[1, 1, 1, 1], decoder_hidden_size=32, num_labels=5)
    module = workloads.FirstOutput(transformers.SegformerForSemanticSegmentation(config)).eval()
    check_model(module, (torch.randn(1, 3, 64, 64),))


def tiny_llama():
    sizes = {"hidden_size": 64, "intermediate_size": 104, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(vocab_size=100, num_hidden_layers=2, use_cache=False, **sizes)
    return workloads.FirstOutput(transformers.LlamaForCausalLM(config)).eval()


@pytest.mark.parametrize(("build", "length"), [(tiny_bert, 40), (tiny_llama, 3)])
def test_bf16_on_cuda_without_libraries(build, length):
    compiled = support.check(
        build().bfloat16(), tokens(1, length), target="cuda:sm_90", libraries="none", normwise=True
    )
    assert {step.kind for step in compiled.report().entry_points["main"].steps} == {"kernel"}
