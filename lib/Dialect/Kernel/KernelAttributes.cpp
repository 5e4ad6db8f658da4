//===- KernelAttributes.cpp - What makes an attribute well formed ---------===//
//
// These checks need no kernel. Schedules.cpp has those that do. The upper
// limits keep the generated code, and the arithmetic of the cost models, within
// bounds.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

#define GET_ATTRDEF_CLASSES
#include "aten-aot/Dialect/Kernel/KernelAttributes.cpp.inc"

void KernelDialect::addDeclaredAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "aten-aot/Dialect/Kernel/KernelAttributes.cpp.inc"
      >();
}

using EmitError = function_ref<InFlightDiagnostic()>;

static constexpr int64_t kMaxCount = int64_t{1} << 40;
static constexpr int64_t kMaxLoop = 1 << 16;
static constexpr int64_t kMaxThreads = 1024;
static constexpr int64_t kMaxStages = 8;
/// Sixteen elements of one byte fill the widest access of a GPU.
static constexpr int64_t kMaxWidth = 16;

namespace {
/// Reports the first parameter that is out of its range.
class Checker {
public:
  explicit Checker(EmitError emitError) : emitError(emitError) {}

  Checker &range(StringRef name, std::optional<int64_t> value, int64_t least,
                 int64_t most) {
    if (value && (*value < least || *value > most))
      fail(name + " from " + Twine(least) + " to " + Twine(most) + ", got " +
           Twine(*value));
    return *this;
  }

  Checker &powerOfTwo(StringRef name, int64_t value, int64_t least,
                      int64_t most) {
    if (value < least || value > most || !llvm::isPowerOf2_64(value))
      fail(name + " to be a power of two from " + Twine(least) + " to " +
           Twine(most) + ", got " + Twine(value));
    return *this;
  }

  Checker &require(bool holds, const Twine &expectation) {
    if (!holds)
      fail(expectation);
    return *this;
  }

  operator LogicalResult() const { return success(isValid); }

private:
  void fail(const Twine &expectation) {
    if (std::exchange(isValid, false))
      emitError() << "expected " << expectation;
  }

  EmitError emitError;
  bool isValid = true;
};
} // namespace

//===----------------------------------------------------------------------===//
// Targets
//===----------------------------------------------------------------------===//

LogicalResult CPUAttr::verify(EmitError emitError, int64_t vectorBits,
                              int64_t vectorRegisters, int64_t l1Bytes,
                              int64_t l2Bytes, int64_t l3Bytes, int64_t threads,
                              ArrayAttr features) {
  return Checker(emitError)
      .powerOfTwo("vector_bits", vectorBits, 128, 512)
      .range("vector_registers", vectorRegisters, 8, 64)
      .range("l1_bytes", l1Bytes, 1, kMaxCount)
      .range("l2_bytes", l2Bytes, 1, kMaxCount)
      .range("l3_bytes", l3Bytes, 1, kMaxCount)
      .range("threads", threads, 1, 4096)
      .require(!features || llvm::all_of(features, llvm::IsaPred<StringAttr>),
               "features to be strings");
}

LogicalResult CUDAAttr::verify(EmitError emitError, int64_t sm,
                               int64_t multiprocessors, int64_t sharedBytes) {
  return Checker(emitError)
      .range("sm", sm, 75, 999)
      .range("multiprocessors", multiprocessors, 1, 4096)
      .range("shared_bytes", sharedBytes, 16 << 10, 1 << 20);
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

static LogicalResult verifyInstruction(EmitError emitError, StringAttr name) {
  if (findInstruction(name))
    return success();
  auto names = llvm::map_range(getInstructions(),
                               [](const Instruction &row) { return row.name; });
  return emitError() << "expected one of the instructions "
                     << llvm::join(names, ", ") << ", got " << name;
}

LogicalResult KeyBlocksAttr::verify(EmitError emitError, StringAttr instruction,
                                    int64_t queries, int64_t keys) {
  if (failed(verifyInstruction(emitError, instruction)))
    return failure();
  return Checker(emitError)
      .range("queries", queries, 16, 1024)
      .require(queries % 16 == 0, "queries to be a multiple of 16")
      .powerOfTwo("keys", keys, 16, 1024);
}

LogicalResult TiledAttr::verify(EmitError emitError, StringAttr instruction,
                                DenseI64ArrayAttr block, DenseI64ArrayAttr tile,
                                int64_t unroll, bool, int64_t stages, bool,
                                bool, bool, int64_t interleave, int64_t grain,
                                int64_t parts, bool, bool, bool) {
  if (failed(verifyInstruction(emitError, instruction)))
    return failure();
  if (block.size() != 3 || tile.size() != 2)
    return emitError() << "expected a block of [rows, columns, terms] and a "
                          "tile of [rows, columns]";
  if (failed(Checker(emitError)
                 .range("a block's rows", block[0], 1, 1 << 16)
                 .range("a block's columns", block[1], 1, 1 << 16)
                 .range("a block's terms", block[2], 1, 1 << 16)
                 .range("a tile's rows", tile[0], 1,
                        16 * findInstruction(instruction)->rows)
                 .range("a tile's columns", tile[1], 1, 256)))
    return failure();
  return Checker(emitError)
      .require(block[0] % tile[0] == 0 && block[1] % tile[1] == 0,
               "a block of whole tiles, but " + Twine(block[0]) + "x" +
                   Twine(block[1]) + " is no multiple of " + Twine(tile[0]) +
                   "x" + Twine(tile[1]))
      .range("unroll", unroll, 1, 64)
      .range("stages", stages, 1, kMaxStages)
      .powerOfTwo("interleave", interleave, 1, 8)
      .range("grain", grain, 1, kMaxCount)
      .range("parts", parts, 1, 64);
}

LogicalResult PipelineAttr::verify(EmitError emitError, int64_t stages, bool,
                                   bool, bool, bool) {
  return Checker(emitError).range("stages", stages, 1, kMaxStages);
}

LogicalResult PerThreadAttr::verify(EmitError emitError, int64_t rows,
                                    int64_t columns) {
  return Checker(emitError)
      .powerOfTwo("rows", rows, 1, 64)
      .powerOfTwo("columns", columns, 1, 64);
}

LogicalResult PerWarpAttr::verify(EmitError emitError, int64_t rows,
                                  int64_t columns, int64_t run) {
  return Checker(emitError)
      .powerOfTwo("rows", rows, 16, 256)
      .powerOfTwo("columns", columns, 16, 256)
      .powerOfTwo("run", run, 2, std::min<int64_t>(columns / 4, 8));
}

LogicalResult SwizzledAttr::verify(EmitError emitError, bool transposed,
                                   int64_t run) {
  return Checker(emitError).powerOfTwo("run", run, 2, transposed ? 2 : 8);
}

LogicalResult CPULoopsAttr::verify(EmitError emitError, DenseI64ArrayAttr tile,
                                   std::optional<int64_t> vectorLoop,
                                   int64_t lanes, int64_t unroll,
                                   int64_t interleave,
                                   std::optional<int64_t> transposeLoop, bool,
                                   bool, int64_t grain) {
  Checker checker(emitError);
  for (int64_t size : tile.asArrayRef())
    checker.range("a tile's size", size, 0, INT64_MAX / 2);
  return checker.range("vector_loop", vectorLoop, 0, kMaxLoop)
      .require(vectorLoop || (lanes == 1 && unroll == 1 && interleave == 1),
               "lanes, unroll and interleave only with a vector_loop")
      .powerOfTwo("lanes", lanes, vectorLoop ? 2 : 1, 64)
      .powerOfTwo("unroll", unroll, 1, 16)
      .powerOfTwo("interleave", interleave, 1, 8)
      .require(lanes <=
                   kMaxStepLanes / std::max<int64_t>({unroll, interleave, 1}),
               "at most " + Twine(kMaxStepLanes) + " lanes in one iteration")
      .range("transpose_loop", transposeLoop, 0, kMaxLoop)
      .range("grain", grain, 0, kMaxCount);
}

LogicalResult GPULoopsAttr::verify(EmitError emitError, int64_t threads,
                                   ArrayAttr variants) {
  return Checker(emitError)
      .powerOfTwo("threads", threads, 32, kMaxThreads)
      .range("a number of variants", variants.size(), 1, 8)
      .require(llvm::all_of(
                   variants,
                   llvm::IsaPred<FlatAttr, TransposeAttr, ScatterAttr, RowsAttr,
                                 ColumnsAttr, WindowsAttr, FewRowsAttr>),
               "each variant to be a #kernel.flat, transpose, scatter, rows, "
               "columns, windows or few_rows");
}

LogicalResult FlatAttr::verify(EmitError emitError, int64_t width,
                               bool withinRows, int64_t steps,
                               std::optional<int64_t> rowThreads) {
  return Checker(emitError)
      .powerOfTwo("width", width, 1, kMaxWidth)
      .range("steps", steps, 1, 16)
      .range("row_threads", rowThreads, 1, kMaxCount)
      .require(withinRows || !rowThreads, "row_threads only with within_rows");
}

LogicalResult TransposeAttr::verify(EmitError emitError, int64_t loop,
                                    int64_t width, int64_t stagedWidth) {
  return Checker(emitError)
      .range("loop", loop, 0, kMaxLoop)
      .powerOfTwo("width", width, 1, kMaxWidth)
      .powerOfTwo("staged_width", stagedWidth, 1, kMaxWidth);
}

LogicalResult ScatterAttr::verify(EmitError emitError, int64_t width, bool,
                                  int64_t owners) {
  return Checker(emitError)
      .powerOfTwo("width", width, 1, kMaxWidth)
      .powerOfTwo("owners", owners, 1, 1 << 16);
}

LogicalResult RowsAttr::verify(EmitError emitError, int64_t width,
                               bool withinRows, bool peeled, int64_t groupSize,
                               std::optional<int64_t> maxTerms) {
  return Checker(emitError)
      .powerOfTwo("width", width, 1, kMaxWidth)
      .powerOfTwo("group_size", groupSize, 1, kMaxThreads)
      .range("max_terms", maxTerms, 1, 1 << 30)
      .require(!peeled || !withinRows, "either peeled or within_rows")
      .require(!peeled || groupSize / 2 + 1 >= width,
               "a thread in the group for each term at the ends of a peeled "
               "row");
}

LogicalResult ColumnsAttr::verify(EmitError emitError, int64_t width, bool,
                                  int64_t groupSize) {
  return Checker(emitError)
      .powerOfTwo("width", width, 1, kMaxWidth)
      .powerOfTwo("group_size", groupSize, 1, kMaxThreads);
}

LogicalResult WindowsAttr::verify(EmitError emitError, int64_t width, bool) {
  return Checker(emitError).powerOfTwo("width", width, 1, kMaxWidth);
}

LogicalResult FewRowsAttr::verify(EmitError emitError, StringAttr instruction,
                                  int64_t rows, int64_t columns, int64_t width,
                                  int64_t lanes, int64_t steps) {
  if (failed(verifyInstruction(emitError, instruction)))
    return failure();
  return Checker(emitError)
      .range("rows", rows, 1, 16)
      .powerOfTwo("columns", columns, 1, 128)
      .powerOfTwo("width", width, 1, kMaxWidth)
      .powerOfTwo("lanes", lanes, 1, 32)
      .range("steps", steps, 1, 8)
      .require(!findInstruction(instruction)->isByWarp() ||
                   (rows % 8 == 0 && lanes == 4 && width >= 4),
               "8 or 16 rows, 4 lanes and a width of at least 4, for mma");
}
