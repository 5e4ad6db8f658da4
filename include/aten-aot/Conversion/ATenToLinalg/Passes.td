//===- Passes.td - The steps from ATen to linalg --------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_TD
#define ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar libraries = Option<"libraries", "libraries", "Libraries", "Libraries::Auto",
    "Which products a GPU's libraries compute", "getLibrariesValues()">;

def CheckATenModulePass : Pass<"check-aten-module", "::mlir::ModuleOp"> {
  let summary = "Refuse a module that is not an exported model";
  let description = [{
    Checks what no single op can: the format's version, that there are only
    `aten` ops in functions of one block, that each argument is read through its
    `aten.input`, and that each variant fits its entry point.

    The module then gets the attribute `aten.checked`, so that the output of a
    later pass can go through the pipeline again.
  }];
  let dependentDialects = ["::aten_aot::aten::ATenDialect"];
}

def DeclareATenCallsPass : Pass<"declare-aten-calls", "::mlir::ModuleOp"> {
  let summary = "Turn calls of declared overloads into their ops";
  let description = [{
    Before:

        %0 = aten.call "aten.relu.default"(self = %x) : tensor<4xf32>

    After:

        %0 = aten.relu %x : tensor<4xf32>

    A call whose types break the op's rule stays, with that as its `reason`.
  }];
}

defvar forceFallback = ListOption<"forceFallback", "force-fallback",
  "std::string", "Operators to leave to eager, such as aten.gelu">;

def InlineATenDecompositionsPass
    : Pass<"inline-aten-decompositions", "::mlir::ModuleOp"> {
  let summary = "Replace each call by its decomposition, if all of that compiles";
  let description = [{
    One eager call is better than several with kernels between them, so a
    decomposition that holds a fallback is dropped, and the call gets a `reason`.
    A decomposition with a loop is inlined only for a CPU, and may read numbers
    from tensors. Inlined ops take the call's location, and their results its
    layouts. Of the private functions, leaves only the bodies of branches and loops.
  }];
  let options = [forceFallback];
  let dependentDialects = ["::aten_aot::kernel::KernelDialect"];
}

def SpecializeATenBodiesPass : Pass<"specialize-aten-bodies", "::mlir::ModuleOp"> {
  let summary = "Let the bodies of branches and loops load their own weights";
  let description = [{
    A weight or its view that is passed to a body would be packed on each call. The
    step of a loop also learns how many of its arguments are carried.

    Before:

        %w = aten.load @w : ...
        %y = aten.while @test do @step(%x, %w) : ...

    After:

        %y = aten.while @test do @step(%x) : ...
        func.func private @step(%x: ...) attributes {aten.carried = 1} {
          %w = aten.load @w : ...
  }];
}

def MergeATenProjectionsPass : Pass<"merge-aten-projections", "::mlir::ModuleOp"> {
  let summary = "Merge matmuls that share an input and have constant weights";
  let description = [{
    Applies to `linear`, `mm` and `addmm` whose results go through views to
    another contraction or, once transposed, to any compiled op. Those read a
    slice in place, and could not be an epilogue. A library call has no epilogue,
    so there any compiled op will do, such as the gate of an MLP. Weights that have other readers
    stay apart, as do results whose rows are not a multiple of 16 bytes.

    Before:

        %q = aten.linear %x, %wq : ...
        %k = aten.linear %x, %wk : ...

    After:

        %w = aten.cat [%wq, %wk] : ...
        %p = aten.linear %x, %w : ...
        %q = aten.slice %p, dim = -1, start = 0, end = 64 : ...
        %k = aten.slice %p, dim = -1, start = 64, end = 128 : ...
  }];
  let options = [forceFallback, libraries];
  let dependentDialects = ["::aten_aot::kernel::KernelDialect"];
}

def DelayATenUpsamplingPass : Pass<"delay-aten-upsampling", "::mlir::func::FuncOp"> {
  let summary = "CPU: run a pointwise convolution before the upsampling that feeds it";
  let description = [{
    One mixes channels and the other pixels, so they commute, and the convolution
    then has fewer pixels. That holds for each piece of a `cat` between them, as in
    the decoders of segmentation and detection models. It changes rounding, so it
    applies only to f32, with static sizes.

    Before:

        %large = aten.upsample_bilinear2d %small, ...
        %both = aten.cat [%large, %skip], dim = 1
        %y = aten.convolution %both, %weight, %bias, ...

    After:

        %0 = aten.convolution %small, %first_channels, none, ...
        %1 = aten.upsample_bilinear2d %0, ...
        %2 = aten.convolution %skip, %other_channels, %bias, ...
        %y = aten.add %2, %1
  }];
  let options = [forceFallback];
  let dependentDialects = ["::aten_aot::kernel::KernelDialect"];
}

def ChooseATenLibraryCallsPass
    : Pass<"choose-aten-library-calls", "::mlir::func::FuncOp"> {
  let summary = "Leave matmul, convolution, attention and recurrent layers to a GPU's libraries";
  let description = [{
    Each becomes an `aten.call` with the attribute `aten.library`. An f32 bias is
    added afterwards if only kernels read the result, since they add it for free.
    For a CPU, or with `libraries=none`, they stay. With `auto` those stay that
    are bound by memory: products of up to 16 rows or of one column, and depthwise
    convolutions. A remark gives the reason for each. A product of integers always
    stays, and is an error if it cannot be lowered.

    Before:

        %0 = aten.addmm %bias, %x, %w : ...
        %1 = aten.relu %0 : ...

    After:

        %p = aten.call "aten.mm.default"(self = %x, mat2 = %w) {aten.library} : ...
        %0 = aten.add %p, %bias : ...
        %1 = aten.relu %0 : ...
  }];
  let options = [forceFallback, libraries];
  let dependentDialects = ["::aten_aot::kernel::KernelDialect"];
}

def ChooseATenFallbacksPass : Pass<"choose-aten-fallbacks", "::mlir::ModuleOp"> {
  let summary = "Leave to eager PyTorch each operator that cannot be lowered";
  let description = [{
    Drops dead ops. Afterwards every declared operator can be lowered, and every
    `aten.call` is a library call or has a `reason`.

    Before:

        %0 = aten.neg %x : tensor<4xcomplex<f32>>

    After:

        %0 = aten.call "aten.neg.default"(self = %x)
            {reason = "kernels do not compute in complex<f32>"} : ...
  }];
  let options = [
    forceFallback,
    Option<"allowFallback", "allow-fallback", "bool", "true",
           "If false, report each fallback as an error">];
}

def LowerATenScalarsPass : Pass<"lower-aten-scalars", "::mlir::func::FuncOp"> {
  let summary = "Turn symbolic scalars into arith and math ops";
  let description = [{
    Before:

        %0 = aten.sym floordiv %n, %two : (index, index) -> index

    After:

        %0 = arith.floordivsi %n, %two : index
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
}

def LowerATenOperatorsPass : Pass<"lower-aten-operators", "::mlir::func::FuncOp"> {
  let summary = "Turn declared operators into linalg.generic";
  let description = [{
    Expects that fallbacks are chosen and scalars lowered. Gives every tensor
    known sizes: each argument goes through `aten.input`, and each dynamic result
    of a call through `aten.bind_sizes`. What an operator assumes about dynamic
    sizes becomes an `aten.check` before it.

    Before:

        %r = aten.maximum %a, %b : tensor<4xf32>

    After:

        %r = linalg.generic ... ins(%a, %b : ...) { ... arith.maximumf ... }
  }];
  let dependentDialects = [
    "::aten_aot::aten::ATenDialect", "::aten_aot::plan::PlanDialect",
    "::aten_aot::kernel::KernelDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_TD
