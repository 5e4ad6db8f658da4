//===- KernelDialect.td - Targets, schedules and tiles -----*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_KERNELDIALECT_TD
#define ATEN_AOT_DIALECT_KERNEL_KERNELDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::aten_aot::kernel";
  let summary = "What a kernel computes, and how it runs on a target";
  let description = [{
    A kernel is a function whose *stages* say what each element is: they are
    `linalg.generic` ops, and at most one `kernel.contract` or `kernel.attention`. Its *schedule* is an
    attribute that says how the work is cut up. `tile-kernels` turns the schedule
    into a `kernel.grid`, which holds the loops over tiles and refers to the
    stages for their elements.

    | Attribute | On | Meaning |
    |---|---|---|
    | `kernel.target` | A module | A `#kernel.cpu` or a `#kernel.cuda`. A module without one is tiled for a CPU with AVX-512. |
    | `kernel.schedule` | A kernel | A `#kernel.cpu_loops`, `#kernel.gpu_loops`, `#kernel.tiled` or `#kernel.key_blocks` |
    | `kernel.estimate` | A kernel's integer argument | The value that cost models assume for it |
    | `kernel.dim_order` | A stage | The dimensions of its result in memory, outermost first |
    | `kernel.fixed_order` | A stage | That order was chosen for its users, and no pass changes it |
    | `kernel.view` | A generic | It only moves elements, and gets no storage where strides can express it |
    | `kernel.stored` | A generic | It is never inlined into its readers |
    | `kernel.deviations` | A generic | It sums the squared deviations of a variance, which `split-reductions` treats apart |
    | `kernel.streamed` | A generic | It is a product of a few rows, or a statistic of those rows, which `stream-products` has made to share a kernel |
    | `kernel.hash` | A stage | What it computes, while `merge-equal-ops` runs |
  }];
  let discardableAttrs = (ins
    "::mlir::Attribute":$target,
    "::mlir::Attribute":$schedule,
    "::mlir::IntegerAttr":$estimate,
    "::mlir::DenseI64ArrayAttr":$dim_order,
    "::mlir::UnitAttr":$fixed_order,
    "::mlir::UnitAttr":$view,
    "::mlir::UnitAttr":$stored,
    "::mlir::UnitAttr":$deviations,
    "::mlir::UnitAttr":$streamed,
    "::mlir::IntegerAttr":$hash);
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
  private:
    void addDeclaredAttributes();
    void addContractionOps();
    void addTileOps();
  }];
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

class Kernel_Attr<string name, string attrMnemonic>
    : AttrDef<Kernel_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Kernel_Count<string doc> : AttrParameter<"int64_t", doc>;
class Kernel_CountOr<int value, string doc>
    : DefaultValuedParameter<"int64_t", !cast<string>(value), doc>;
class Kernel_Flag<string doc> : DefaultValuedParameter<"bool", "false", doc>;
class Kernel_Maybe<string doc>
    : OptionalParameter<"std::optional<int64_t>", doc>;
class Kernel_Counts<string doc>
    : AttrParameter<"::mlir::DenseI64ArrayAttr", doc>;

#endif // ATEN_AOT_DIALECT_KERNEL_KERNELDIALECT_TD
