"""`generate` gives transformers' own results."""

import pytest
import torch
from torchao import quantization as ao

import aten_aot
from aten_aot._transformers.recipes import apply_recipe
from support import assert_matches

from .models import MODELS, VOCABULARY, seeded

LENGTH = 192


def prompts(model, rows=2):
    if model.main_input_name == "input_features":
        return {"input_features": torch.randn(rows, 8, 300)}
    tokens = torch.randint(3, VOCABULARY, (rows, 70))
    mask = torch.ones_like(tokens)
    mask[1:, slice(61, None) if model.config.is_encoder_decoder else slice(66)] = 0
    return {"input_ids": tokens * mask, "attention_mask": mask}


def generate_with(runners, **settings):
    results = []
    for runner in runners:
        torch.manual_seed(1)
        results.append(runner.generate(**settings))
    return results


@pytest.mark.parametrize("name", MODELS)
def test_greedy_search_sampling_and_beams(name, tmp_path):
    model = seeded(name)
    aten_aot.from_pretrained(model, max_length=LENGTH, batch=4).save(tmp_path / "m.aot")
    runners = model, aten_aot.load(tmp_path / "m.aot")
    inputs = prompts(model) | {"max_new_tokens": 12, "min_new_tokens": 12}
    for settings in {"do_sample": True, "temperature": 3.0, "top_k": 20}, {"num_beams": 2}:
        assert torch.equal(*generate_with(runners, **inputs, **settings)), settings
    want, got = generate_with(runners, **inputs, return_dict_in_generate=True, output_logits=True)
    assert torch.equal(got.sequences, want.sequences)
    assert_matches(torch.stack(got.logits), torch.stack(want.logits), normwise=True)

    tokens, holed = torch.tensor([[1, 0, 5]]), torch.tensor([[1, 0, 1]])
    if name == "gemma3":
        with pytest.raises(ValueError, match="window counts padding"):
            runners[1].generate(tokens, attention_mask=holed)
    if name == "bart":
        with pytest.raises(ValueError, match="counts padding as positions"):
            runners[1].generate(tokens, decoder_input_ids=tokens, decoder_attention_mask=holed)


def test_on_a_gpu_no_step_of_a_token_is_a_library_call(tmp_path):
    model = seeded("llama")
    aten_aot.from_pretrained(model, max_length=LENGTH, batch=2, target="cuda:sm_90").save(tmp_path / "m.aot")
    llm = aten_aot.load(tmp_path / "m.aot", simulate=True)
    assert torch.equal(*generate_with((model, llm), **prompts(model), max_new_tokens=5))
    assert {step.kind for step in llm.report("decode").entry_points["decode"].steps} == {"kernel"}


def last_logits(llm, tokens):
    positions = torch.arange(tokens.shape[1])[None]
    llm.run("prefill", input_ids=tokens[:, :-1], position_ids=positions[:, :-1])
    return llm.run("decode", input_ids=tokens[:, -1:], position_ids=positions[:, -1:])["logits"]


@pytest.mark.parametrize(("name", "recipe"), [("llama", "int4"), ("llama", "int8"), ("gpt2", "int4")])
@torch.no_grad()
def test_a_recipe_gives_the_logits_of_its_model_in_eager(name, recipe):
    model, tokens = seeded(name), torch.randint(3, VOCABULARY, (1, 9))
    exact = model(tokens).logits[:, -1]
    llm = aten_aot.from_pretrained(model, recipe, max_length=LENGTH)
    assert torch.equal(model(tokens).logits[:, -1], exact)

    apply_recipe(model, recipe)
    quantized = model(tokens).logits[:, -1]
    assert (last_logits(llm, tokens) - quantized).norm() < (exact - quantized).norm() / 3
    if name == "llama":  # the table is stored once, and both entry points share each packed weight
        memory = llm.report().memory
        weights = sum(each.numel() for each in model.parameters() if each.dim() == 2)
        assert memory.weights["int8"] + 2 * memory.weights.get("int4", 0) == weights
        packed = memory.packed_weights["int8"] + memory.packed_weights.get("uint8", 0)
        assert packed < 1.25 * (memory.weights["int8"] + memory.weights.get("int4", 0))


@torch.no_grad()
def test_a_quantized_model_is_taken_as_it_is():
    model, tokens = seeded("qwen3"), torch.randint(3, VOCABULARY, (1, 9))
    ao.quantize_(model, ao.Int8WeightOnlyConfig())
    with pytest.raises(ValueError, match="already quantized"):
        aten_aot.from_pretrained(model, "int4")
    llm = aten_aot.from_pretrained(model, max_length=LENGTH)
    assert_matches(last_logits(llm, tokens), model(tokens).logits[:, -1], normwise=True)
    assert "int8" in llm.report().memory.weights
