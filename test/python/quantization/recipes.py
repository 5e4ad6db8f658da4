"""torchao's recipes, and a judge of what a quantized model is compiled to."""

import copy
import functools

import torch
from torchao import quantization as ao
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

ASYMMETRIC = ao.MappingType.ASYMMETRIC
# Without the flag, a recipe lowers the precision of f32 matmuls in the whole process.
int8_weights = functools.partial(ao.Int8WeightOnlyConfig, set_inductor_config=False)
int8_both = functools.partial(ao.Int8DynamicActivationInt8WeightConfig, set_inductor_config=False)

# Each recipe, with the bits of a weight, its scale and zero point included.
RECIPES = {
    "int8": (int8_weights(), 8.5),
    "int8_per_tensor": (int8_weights(granularity=ao.PerTensor()), 8.5),
    "int8_groups": (ao.IntxWeightOnlyConfig(torch.int8, ao.PerGroup(32)), 9.5),
    "int4_groups": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), 5.5),
    "int4_asymmetric": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32), ASYMMETRIC), 5.5),
    "int3_channels": (ao.IntxWeightOnlyConfig(torch.int3, ao.PerAxis(0)), 4.5),
    "float8": (ao.Float8WeightOnlyConfig(set_inductor_config=False), 8.5),
    "int8_both": (int8_both(), 8.5),
    "int8_activations_int4": (ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)), 5.5),
    "int8_activations_int8": (ao.Int8DynamicActivationIntxWeightConfig(torch.int8, ao.PerAxis(0)), 8.7),
}


def quantized(model, config, kind=torch.nn.Linear):
    model = copy.deepcopy(model).eval()
    ao.quantize_(model, config, lambda part, _: isinstance(part, kind))
    return model


def with_pt2e(model, args, dynamic=False):
    """Return the quantized module."""
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=dynamic)
    module = torch.export.export(copy.deepcopy(model).eval(), args).module()
    observed = prepare_pt2e(module, x86.X86InductorQuantizer().set_global(config))
    observed(*args)
    return convert_pt2e(observed)


def distance(got, want):
    return float((got.double() - want.double()).norm() / want.double().norm())


def assert_is_quantized_model(got, model, original, x):
    """An activation at a tie may round either way, which is little beside what quantizing changes."""
    assert distance(got, model(x)) < 0.2 * distance(model(x), original(x))


def bits_in_memory(compiled, count):
    """For each of `count` weights, in the larger of the file and what loading makes of it."""
    memory = compiled.report().memory
    return 8 * max(sum(memory.weights.values()), sum(memory.packed_weights.values())) / count
