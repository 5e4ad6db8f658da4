//===- Passes.td - From linalg to kernels and a plan -------*- tablegen -*-===//

#ifndef ATEN_AOT_TRANSFORMS_PASSES_TD
#define ATEN_AOT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar kernelDialects = [
  "::aten_aot::kernel::KernelDialect",
  "::aten_aot::plan::PlanDialect", "::mlir::arith::ArithDialect",
  "::mlir::func::FuncDialect", "::mlir::linalg::LinalgDialect",
  "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];

def SetTarget : Pass<"set-target", "::mlir::ModuleOp"> {
  let summary = "Give a module the default target of a device, unless it has one";
  let description = [{
    The defaults are a CPU with AVX-512 and an H100. A module that has a target
    of the other kind is refused. `aten-aot-compile` sets the target from
    `--target` instead.
  }];
  let dependentDialects = ["::aten_aot::kernel::KernelDialect"];
  let options = [
    Option<"device", "device", "Device", "Device::Any", "The kind of target", [{
      llvm::cl::values(
        clEnumValN(Device::Any, "any", "The module's, or else a CPU"),
        clEnumValN(Device::CPU, "cpu", "A CPU"),
        clEnumValN(Device::CUDA, "cuda", "An NVIDIA GPU"))}]>];
}

def UnpackWeights : Pass<"unpack-weights", "::mlir::ModuleOp"> {
  let summary = "Compute each weight with a small range from its stored form";
  let description = [{
    An `aten.range` of up to 16 values is stored two elements to a byte, and one
    of a single value takes no room. The loads of such a global become generics.

    Before:

        aten.global @w names ["w"] : tensor<4x8xi8> {aten.range = array<i64: -8, 7>}
        %w = aten.load @w : tensor<4x8xi8>

    After:

        %bytes = aten.load packed @w : tensor<16xui8>
        %nibbles = linalg.generic { (%bytes[i / 2] >> i % 2 * 4) & 15 }
        %w = linalg.generic { %nibbles - 8 }
  }];
  let dependentDialects = kernelDialects;
}

def NarrowFactors : Pass<"narrow-factors", "::mlir::ModuleOp"> {
  let summary = "Multiply the integers behind dequantized factors";
  let description = [{
    Finds factors of the form `(integer - zero point) * scale`, through any views
    and padding. A scale moves out of the sum, or on a CPU out of each group's
    sum. If both factors have that form, the sum is in integers, unless it could
    overflow. The left one then gets the signedness that the target multiplies
    fastest, and its zero point is corrected for after the sum.

    Before:

        %y = kernel.contract lhs { (%x[i, k] - 3) * 0.5 } rhs { %w[j, k] * %s[j] }

    After:

        %p = kernel.contract lhs { %x[i, k] as ui8 } rhs { %w[j, k] } sum i32
        %c = linalg.generic { sum over k of 3 * %w[j, k] }
        %y = linalg.generic { (%p[i, j] - %c[j]) * (0.5 * %s[j]) }
  }];
  let dependentDialects = kernelDialects;
}

def FoldSharedBatches : Pass<"fold-shared-batches", "::mlir::func::FuncOp"> {
  let summary = "GPU: make one product of consecutive batches that have the same right factor";
  let description = [{
    Applies to a `kernel.contract` and to a library's `bmm`, and sees through
    views and copies. So the heads of a group become rows, and their keys and
    values are neither repeated nor read twice.

    Before:

        %y = kernel.contract sizes [9, 1, 256, 64] ... rhs { tensor.extract %k[%b / 3, %j, %d] }

    After:

        %p = kernel.contract sizes [3, 3, 256, 64] ... rhs { tensor.extract %k[%b, %j, %d] }
        %y = linalg.generic { tensor.extract %p[%b / 3, %b % 3, %j] }
  }];
  let dependentDialects = kernelDialects;
}

def GroupAttentionHeads : Pass<"group-attention-heads", "::mlir::func::FuncOp"> {
  let summary = "GPU: give the library's attention its keys and values unrepeated";
  let description = [{
    Applies where consecutive heads share their keys and values, by repetition or
    by `enable_gqa`. The heads of a group become rows of the query. Where the call
    is causal or its mask would grow, they see the keys through a stride of 0
    instead. Only a call that flash attention takes gets `enable_gqa`.

    A mask of bools that several calls share becomes additive, which each call
    would otherwise do again.

    Before:

        aten.call "aten.scaled_dot_product_attention.default"(...)
            : (tensor<1x9x1x64xf32>, tensor<1x9x256x64xf32>, tensor<1x9x256x64xf32>)

    After:

        aten.call "aten.scaled_dot_product_attention.default"(...)
            : (tensor<3x1x3x64xf32>, tensor<3x1x256x64xf32>, tensor<3x1x256x64xf32>)
  }];
  let dependentDialects = kernelDialects;
}

def PlaceBoundaries : Pass<"place-boundaries", "::mlir::func::FuncOp"> {
  let summary = "Give eager's strides to each tensor that leaves or enters linalg";
  let description = [{
    A view that an eager call reads becomes a `plan.view` of the tensor behind
    it, the call's results pass through `plan.conform`, each returned value gets
    an `aten.allocate`, and writes move to the end. Afterwards a generic needs
    memory of its own exactly if something other than a generic uses it.
  }];
  let dependentDialects = kernelDialects;
}

def InlineFactors : Pass<"inline-factors", "::mlir::ModuleOp"> {
  let summary = "Widen narrow weights inside their contraction";
  let description = [{
    Moves the cheap elementwise ops that make a wide constant of a narrow weight
    into the factor's region, so that the weight stays narrow up to the
    registers. For a GPU, the factors also read through views and copies.

    Before:

        %wide = linalg.generic ins(%w : tensor<512x512xi8>) { arith.sitofp }
        %y = kernel.contract ... rhs { tensor.extract %wide[%j, %k] }

    After:

        %y = kernel.contract ... rhs { tensor.extract %w[%j, %k]; arith.sitofp }
  }];
  let dependentDialects = kernelDialects;
}

def RaiseAttention : Pass<"raise-attention", "::mlir::func::FuncOp"> {
  let summary = "Make a `kernel.attention` of two contractions around a softmax";
  let description = [{
    The elementwise ops between the first contraction and the softmax become the
    score. The softmax may be spelled out with a maximum, `exp` and a sum. Nothing
    else may use the scores or the weights.
  }];
  let dependentDialects = kernelDialects # ["::mlir::math::MathDialect"];
}

def PlanAttention : Pass<"plan-attention", "::mlir::ModuleOp"> {
  let summary = "Decide what each attention reads, what it skips and how it is split";
  let description = [{
    Factors are read through views and widening casts, and masks are computed in
    the score. Heads that share their keys become rows of one batch. A reduction
    over the mask finds the cells of keys that are `visible`. With few queries, the
    keys are split into parts, which a generic merges.
  }];
  let dependentDialects = kernelDialects # ["::mlir::math::MathDialect"];
}

def ApplyWinograd : Pass<"apply-winograd", "::mlir::ModuleOp"> {
  let summary = "Compute 3x3 convolutions with fewer products";
  let description = [{
    Takes those in f32 with constant weights and neither stride, dilation nor
    groups, where tiles of 2x2 or 4x4 results should be faster. Results round
    differently. A guard leaves to the direct convolution each tile in which a
    huge value, or one that is not finite, would spoil other results.
  }];
  let dependentDialects = kernelDialects # ["::mlir::math::MathDialect"];
}

def PackContractions : Pass<"pack-contractions", "::mlir::ModuleOp"> {
  let summary = "Lay each contraction's right factor out for its instruction";
  let description = [{
    On a CPU, what one factor reads is copied into panels as wide as a register
    tile, with as many terms adjacent as the best instruction takes at once. The
    factor is the one that costs less to copy, and a constant one costs nothing,
    since its copy is hoisted. On a GPU, a constant factor is copied so that the
    terms of each row or column are adjacent and aligned, unless they are already.

    On either, a contraction that would gain nothing from tiles becomes a plain
    reduction.

    Before:

        %y = kernel.contract ... rhs { tensor.extract %w[%j, %k] }

    After:

        %p = linalg.generic ... -> tensor<1x24x50x16x1xf32>
        %y = kernel.contract ... rhs {
          tensor.extract %p[0, %j / 16, %k, %j % 16, 0]
        } ... {panel = 16}
  }];
  let dependentDialects = kernelDialects;
}

def StageOperands : Pass<"stage-operands", "::mlir::func::FuncOp"> {
  let summary = "Let each contraction read its left factor in place, or a copy";
  let description = [{
    On a CPU, it reads through views where register tiles can follow them.
    Otherwise it gets a copy in the dtype and the order that they need. On a GPU,
    a convolution for tensor cores gets copies with their channels innermost.
  }];
  let dependentDialects = kernelDialects;
}

def MergeEqualOps : Pass<"merge-equal-ops", "::mlir::func::FuncOp"> {
  let summary = "Keep one of each set of ops that compute the same";
  let description = [{
    Has the effect of `--cse`, whose time grows with the square of the number of
    generics that read one tensor.
  }];
}

def SortScatters : Pass<"sort-scatters", "::mlir::func::FuncOp"> {
  let summary = "GPU: sort the indices of a scatter that has many";
  let description = [{
    Each update gets a key of its place and its number, and the keys are sorted.
    An `scf.for` then takes one element through the updates of its place, in their
    old order. Where the base is computed anyway and rows are wide, the scatter
    becomes an elementwise generic. Scatters with the same indices share a sort.

    Before:

        %u = linalg.generic ins(%ids, %x) { plan.replace; arith.addf } -> tensor<8192x768xf32>
        %y = plan.scatter %u into %zeros

    After:

        %keys = linalg.generic ins(%ids) -> tensor<8192xi64>
        %sorted = plan.scatter ...
        %bounds = linalg.generic { search %sorted } -> tensor<50257x2xi32>
        %y = linalg.generic ins(%zeros) { scf.for { tensor.extract %x; arith.addf } }
  }];
  let dependentDialects = kernelDialects;
  let options = [Option<"library", "library", "bool", "true",
                        "Let a library call sort more than 16,384 keys">];
}

def HoistConstants : Pass<"hoist-constants", "::mlir::ModuleOp"> {
  let summary = "Move work on weights alone into a function that runs at load";
  let description = [{
    Each hoisted tensor gets a `plan.slot`. Views, results, expansions to more
    than twice the bytes of their weights, and weights in a wider type stay, as
    does anything that reads a mutable global.
  }];
  let dependentDialects = kernelDialects;
}

def InlineProducers : Pass<"inline-producers", "::mlir::func::FuncOp"> {
  let summary = "Compute elements where they are read";
  let description = [{
    Inlines every view, and each other elementwise generic unless that would
    repeat a noticeable amount of work.

    Before:

        %0 = linalg.generic ins(%x) { math.exp }
        %1 = linalg.generic ins(%0, transposed) { arith.negf }

    After:

        %1 = linalg.generic ins(%x, transposed) { math.exp; arith.negf }
  }];
  let dependentDialects = kernelDialects;
}

def AssignLayouts : Pass<"assign-layouts", "::mlir::func::FuncOp"> {
  let summary = "Choose the order in memory of each generic's dimensions";
  let description = [{
    A tensor that leaves linalg keeps eager's order, and one that was laid out
    for its users keeps that. Any other follows the largest tensor that it reads,
    which carries a convolution's channels-last result through a network.
  }];
}

def SplitReductions : Pass<"split-reductions", "::mlir::func::FuncOp"> {
  let summary = "Reduce in two stages where one would leave the processor idle";
  let description = [{
    The first stage reduces fixed chunks, so the result does not depend on the
    number of threads. A variance is split into the mean and variance of each
    chunk, so that its input is still read by a single kernel.
  }];
  let dependentDialects = kernelDialects;
}

def StreamProducts : Pass<"stream-products", "::mlir::func::FuncOp"> {
  let summary = "GPU: turn products of up to 16 rows into reductions that take in their norms";
  let description = [{
    Applies where the right factor's terms are adjacent. If only such products
    read a normalized row, they compute it themselves, and its statistics are
    repeated for each column. So `form-kernels` puts the norm, the products that
    a gate combines, and that gate into one kernel.

    Before:

        %s = linalg.generic ins(%x) { sum of squares } -> tensor<4xf32>
        %n = linalg.generic ins(%x, %s) { normalize }
        %y = kernel.contract sizes [1, 4, 256, 512] lhs { tensor.extract %n[%i, %k] } ...

    After:

        %s = linalg.generic ins(%x) { sum of squares } -> tensor<1x4x256xf32>
        %y = linalg.generic ins(%x, %s, %w) { normalize; arith.mulf; arith.addf }
  }];
  let dependentDialects = kernelDialects;
}

def SplitContractions : Pass<"split-contractions", "::mlir::func::FuncOp"> {
  let summary = "GPU: cut a long sum into parts where the results are too few to fill it";
  let description = [{
    The parts become a batch. A second op adds them in a fixed order, so every
    run gives the same bits, and it usually joins the kernel of its reader.

    Before:

        %y = kernel.contract sizes [1, 128, 768, 3072] ...

    After:

        %p = kernel.contract sizes [4, 128, 768, 768] ...
        %y = linalg.generic { %p[0] + %p[1] + %p[2] + %p[3] }
  }];
  let dependentDialects = kernelDialects;
}

def WriteStateInKernels : Pass<"write-state-in-kernels", "::mlir::func::FuncOp"> {
  let summary = "GPU: turn small writes to state into scatters";
  let description = [{
    The runtime would make a copy for each, such as for the length of each layer's
    cache. Scatters work in place, and `combine-launches` gives them one launch.
    A single write stays as it is.

    Before:

        aten.write %length, %next

    After:

        %new = plan.scatter %updates into %copy_of_length
        aten.write %length, %new
  }];
  let dependentDialects = kernelDialects;
}

def SplitConcatenations : Pass<"split-concatenations", "::mlir::func::FuncOp"> {
  let summary = "CPU: let contractions write into the tensor that joins them";
  let description = [{
    A generic that chooses between its inputs along one dimension is cut there,
    with whatever has been inlined into it. A piece can then be the epilogue of
    its contraction, which saves a pass over the result.

    Before:

        %all = linalg.generic ... { scf.if %first ... %sums0 ... else ... %sums1 ... }

    After:

        %0 = linalg.generic ins(%sums0) ...
        %1 = linalg.generic ins(%sums1) ...
        %all = plan.concat %0, %1 into %empty dim 1 dim_order [0, 2, 3, 1]
  }];
  let dependentDialects = kernelDialects;
}

def FormKernels : Pass<"form-kernels", "::mlir::ModuleOp"> {
  let summary = "Group generics that share loops, and outline each group";
  let description = [{
    A kernel's generics all run over the same loops: its parallel loops, from the
    largest stride to the smallest, and then its reduced ones. They read each
    other only at the current point. Loops are split until reshapes need no
    division, and merged where no access tells them apart.

    Before:

        %max = linalg.generic ins(%x) { arith.maximumf }
        %y = linalg.generic ins(%x, %max) { arith.subf }

    After:

        %buffer = plan.alloc sizes [4, 8] strides [8, 1]
        %y = plan.launch @kernel_0 ins(%x) outs(%buffer)
  }];
  let dependentDialects = kernelDialects;
}

def WriteInPlace : Pass<"write-in-place", "::mlir::ModuleOp"> {
  let summary = "Let a kernel write an input or state without a copy";
  let description = [{
    The old content must have no later reader, and the kernel itself may read it
    only at the element that it writes. So an optimizer's step passes over each
    tensor once. The write stays, since an input may be an aligned copy.

    Before:

        %new = plan.launch @kernel_0 ins(%x, %y) outs(%buffer)
        aten.write %x, %new

    After, where the kernel has `plan.in_place = array<i64: 0, -1>`:

        %new = plan.launch @kernel_0 ins(%x, %y) outs(%x)
        aten.write %x, %new
  }];
}

def SlideBuffers : Pass<"slide-buffers", "::mlir::ModuleOp"> {
  let summary = "CPU: keep a large result in cache for the next kernel";
  let description = [{
    Finds launches whose result is too large for the L2 cache, and is read
    only by the next launch, in about the order in which it is written. So it is
    between the convolutions of an inverted residual, or the layers of an MLP.
    Sizes must be static.

    The first kernel gets `plan.feeds_next`, and the second `plan.fed_inputs`. The
    runtime may then run them in turns, through a sliding window.
  }];
}

def DeduplicateKernels : Pass<"deduplicate-kernels", "::mlir::ModuleOp"> {
  let summary = "Keep one of each set of identical kernels";
}

def PlanArena : Pass<"plan-arena", "::mlir::func::FuncOp"> {
  let summary = "Place the buffers that only kernels use in one allocation";
  let description = [{
    Buffers whose lifetimes do not overlap share space. Results, and whatever an
    eager call might alias or keep, stay allocations of their own.
  }];
  let dependentDialects = kernelDialects;
}

def SelectSchedules : Pass<"select-schedules", "::mlir::ModuleOp"> {
  let summary = "Write a schedule on each kernel, from a cost model";
  let description = [{
    A kernel that has a `kernel.schedule` keeps it, and it is checked against the
    kernel and the target. So a schedule can be set by hand, or by a tuner.

    Before:

        func.func private @kernel_0(%x: tensor<8192xf32>) -> tensor<8192xf32>
            attributes {plan.kernel}

    After:

        func.func private @kernel_0(%x: tensor<8192xf32>) -> tensor<8192xf32>
            attributes {plan.kernel, kernel.schedule =
                #kernel.cpu_loops<tile = [4096], vector_loop = 0, lanes = 16>}
  }];
  let dependentDialects = ["::aten_aot::kernel::KernelDialect"];
}

def TileKernels : Pass<"tile-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel's schedule into a grid of tasks";
  let description = [{
    Expects a `kernel.schedule` on each kernel, checks it, and replaces it by a
    `kernel.grid`. For a contraction, the grid spells out the loops over tiles,
    the staging of the factors and the tile products. For other kernels it gives
    each task its tile, and one op stands for the loops within that.

    Before:

        attributes {kernel.schedule = #kernel.tiled<instruction = "fma.f32",
                                      block = [64, 64, 16], tile = [4, 4]>}

    After, on a GPU:

        kernel.grid [1, 2, 6] threads 256 {
          %sums = scf.for %k ... {
            %a = kernel.factor lhs ... -> tensor<64x1x16xf32>
            kernel.store %a, %shared[...]
            ...
            kernel.barrier
            %next = kernel.product "fma.f32" ...
            kernel.barrier
          }
          kernel.epilogue %sums ...
        }
  }];
  let dependentDialects = kernelDialects;
}

def PipelineStages : Pass<"pipeline-stages", "::mlir::ModuleOp"> {
  let summary = "Overlap the fetching of the next tile with the products";
  let description = [{
    Does what a grid's `pipeline` asks for. On a GPU, shared memory becomes a
    ring of `stages` slots, and the copies or loads of a later K tile go before the
    product of this one, which leaves one barrier in each iteration.
    On a CPU, the products prefetch
    the next panel, the next rows and the epilogue's operands. With AMX, the sums
    go to one of two small buffers, and each product runs the epilogue of the one
    before it.

    Without this pass, a grid is lowered as it is, and gives the same results.
  }];
  let dependentDialects = kernelDialects;
}

#endif // ATEN_AOT_TRANSFORMS_PASSES_TD
