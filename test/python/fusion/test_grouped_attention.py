"""On CUDA, grouped-query attention reads its keys and values as they are, and a token takes few steps."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache
from transformers.integrations.sdpa_attention import repeat_kv

import support
from aten_aot import _native
from benchmarks.counters import count_call

GPU = "cuda:sm_90"
GROUPS, GROUP, KEYS, WIDTH = 2, 3, 96, 16
HEADS = GROUPS * GROUP

check = partial(support.check, target=GPU, normwise=True)


def operands(batch, queries, dtype=torch.float32, keys=KEYS, width=WIDTH):
    query = torch.randn(batch, queries, HEADS, width, dtype=dtype).transpose(1, 2)
    key, value = torch.randn(2, batch, GROUPS, keys, width, dtype=dtype)
    return query, key.clone(), value.clone()


def attend(query, key, value, mask=None, **options):
    return F.scaled_dot_product_attention(
        query, repeat_kv(key, GROUP), repeat_kv(value, GROUP), mask, **options
    )


def written_out(query, key, value):
    key, value = (t.repeat_interleave(GROUP, 1) for t in (key, value))
    return (query @ key.transpose(2, 3)).softmax(-1) @ value


def traffic(launches, way):
    return sum(operand[way]["distinct_bytes"] for launch in launches for operand in launch["operands"])


def library_calls(compiled, *args):
    """The inputs of each attention that a call runs."""
    with torch.profiler.profile(record_shapes=True) as profile:
        compiled(*args)
    return [event for event in profile.events() if event.name == "aten::scaled_dot_product_attention"]


def assert_keys_stay(compiled, *args):
    """Nothing as large as the keys is written, and the library is not asked to repeat them."""
    launches = count_call(compiled, *args)[1]["launches"]
    assert traffic(launches, "writes") < args[1].nbytes
    for call in library_calls(compiled, *args):
        assert call.input_shapes[0][:2] == call.input_shapes[1][:2]


@pytest.mark.parametrize(("batch", "queries"), [(1, 1), (2, 1), (1, 4), (2, 4)])
def test_the_library_takes_every_mask(batch, queries):
    def run(query, key, value, plain, rows, heads, padding):
        masks = None, plain, rows, heads, padding
        return *(attend(query, key, value, mask) for mask in masks), attend(query, key, value, is_causal=True)

    keys = 1024
    args = (
        *operands(batch, queries, keys=keys),
        torch.randn(queries, keys),
        torch.rand(batch, 1, queries, keys) < 0.7,
        torch.randn(1, HEADS, queries, keys) if batch == 1 else torch.randn(batch, HEADS, 1, keys),
        torch.rand(batch, 1, 1, keys) < 0.7,
    )
    assert_keys_stay(check(run, args, libraries="all"), *args)


@pytest.mark.parametrize("libraries", ["auto", "none"])
def test_dynamic_sizes_and_enable_gqa(libraries):
    def run(query, key, value, mask):
        causal = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
        return attend(query, key, value, mask).transpose(1, 2).flatten(2) * 2, causal

    def inputs(batch, queries, keys):
        return *operands(batch, queries, keys=keys), torch.rand(batch, 1, queries, keys) < 0.7

    batch, queries, keys = Dim("batch"), Dim("queries"), Dim("keys")
    shapes = {0: batch, 2: queries}, {0: batch, 2: keys}, {0: batch, 2: keys}, {0: batch, 2: queries, 3: keys}
    more = [inputs(3, 2, 7), inputs(1, 1, 33)]
    check(run, inputs(2, 5, 40), dynamic_shapes=shapes, more_args=more, libraries=libraries)


def test_flash_attention_gets_the_groups_as_they_are():
    args = operands(2, 8, torch.bfloat16)
    compiled = check(lambda q, k, v: attend(q, k, v, is_causal=True), args, kernels=0, libraries="all")
    (call,) = library_calls(compiled, *args)
    assert call.input_shapes[:3] == [list(t.shape) for t in args]


def test_keys_that_no_fused_kernel_could_read_are_copied_unrepeated():
    query, key, value = operands(2, 4)
    args = query, key.mT.contiguous().mT, value.transpose(1, 2).contiguous().transpose(1, 2)
    compiled = check(lambda q, k, v: attend(q, k, v, is_causal=True), args, libraries="all")
    assert traffic(count_call(compiled, *args)[1]["launches"], "writes") <= 2 * (key.nbytes + query.nbytes)


@pytest.mark.parametrize(("batch", "queries"), [(1, 1), (2, 3)])
def test_the_librarys_products_take_a_group_at_once(batch, queries):
    args = operands(batch, queries, width=64)
    assert_keys_stay(check(written_out, args, libraries="all"), *args)


@pytest.mark.parametrize("function", [attend, written_out])
def test_generated_products_read_each_key_once(function):
    args = operands(2, 1)
    launches = count_call(check(function, args, libraries="none"), *args)[1]["launches"]
    cache = [each for launch in launches for each in launch["operands"] if each["size"] >= args[1].nbytes]
    assert sum(each["reads"]["bytes"] + each["writes"]["bytes"] for each in cache) == 2 * args[1].nbytes


def test_layers_share_one_additive_mask():
    def run(query, key, value, mask):
        return attend(attend(query, key, value, mask), key, value, mask)

    mask = torch.rand(2, 1, 1, KEYS) < 0.7
    mask[0] = False
    args = *operands(2, 1), mask
    compiled = check(run, args, libraries="all")
    assert [call.input_dtypes[3] for call in library_calls(compiled, *args)] == ["float"] * 2
    launches = count_call(compiled, *args)[1]["launches"]
    assert sum(any(o["size"] == mask.nbytes for o in launch["operands"]) for launch in launches) == 1


@pytest.fixture(scope="module")
def decoders():
    """SmolLM2-135M's layers, and a small vocabulary. Each model comes with the program of one token."""

    def export(layers):
        config = LlamaConfig(
            vocab_size=64,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=layers,
            num_attention_heads=9,
            num_key_value_heads=3,
            tie_word_embeddings=True,
        )
        model = LlamaForCausalLM(config).eval()
        model.generation_config.update(use_cache=True, cache_implementation="static")
        wrapper = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=256)
        with torch.no_grad():
            return wrapper, torch.export.export(wrapper, (), token(0))

    return export(2), export(3)


def token(position):
    return {"input_ids": torch.tensor([[position + 7]]), "cache_position": torch.tensor([position])}


@pytest.mark.parametrize("libraries", ["auto", "none"])
@torch.no_grad()
def test_a_token_takes_few_steps_and_moves_little(decoders, libraries):
    shorter, longer = (support.runnable(each, target=GPU, libraries=libraries) for _, each in decoders)
    steps = [len(each.report().entry_points["main"].steps) for each in (shorter, longer)]
    assert steps[1] - steps[0] <= 7

    model = copy.deepcopy(decoders[0][0])
    for position in range(2):
        logits, launches = _native.count_launches(partial(shorter, **token(position)))
        support.assert_matches(logits, model(**token(position)), normwise=True)
    held = sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))
    assert traffic(launches, "reads") + traffic(launches, "writes") <= 1.1 * held
