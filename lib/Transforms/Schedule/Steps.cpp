//===- Steps.cpp - Group the tasks of kernels that take turns -------------===//

#include "Steps.h"

#include "Utils/Spans.h"
#include "aten-aot/Dialect/Kernel/CPULoops.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"

using namespace aten_aot;
using namespace mlir;

/// A step moves on by this much, unless that would make too many.
static constexpr int64_t kStepBytes = 32 << 10, kMaxSteps = 8192;

namespace {
/// The tasks of a kernel, as boxes.
struct Tasks {
  /// What a task covers of each parallel loop, and those from the slowest on.
  SmallVector<int64_t> tile;
  SmallVector<unsigned> order;
};
} // namespace

/// The grids that tile-kernels builds for static sizes.
static std::optional<Tasks> getTasks(Kernel &kernel, Attribute schedule) {
  Tasks tasks{{}, llvm::to_vector(llvm::seq(kernel.getNumParallel()))};
  if (auto loops = dyn_cast<kernel::CPULoopsAttr>(schedule)) {
    for (const IndexExpr &size : cpu::getTaskTile(kernel, loops))
      tasks.tile.push_back(*size.getConstant());
    return tasks;
  }
  auto tiled = dyn_cast<kernel::TiledAttr>(schedule);
  if (!tiled)
    return std::nullopt;
  ContractionKernel product =
      *ContractionKernel::match(kernel, Target::of(kernel.getFunction()));
  for (const IndexExpr &size :
       product.getParallelLoops({1, tiled.getBlock()[0], tiled.getBlock()[1]}))
    tasks.tile.push_back(*size.getConstant());
  if (tiled.getRowsFirst() && product.row != 0)
    std::swap(tasks.order.end()[-2], tasks.order.back());
  return tasks;
}

static void forEachTask(const Tasks &tasks, Box box, size_t depth,
                        function_ref<void(const Box &)> visit) {
  if (depth == tasks.order.size())
    return visit(box);
  unsigned loop = tasks.order[depth];
  int64_t size = box[loop].end;
  for (int64_t begin = 0; begin < size; begin += tasks.tile[loop]) {
    box[loop] = {begin, std::min(begin + tasks.tile[loop], size)};
    forEachTask(tasks, box, depth + 1, visit);
  }
}

/// Widens the spans until both of their ends only ever move forward.
static void makeMonotonic(MutableArrayRef<Span> spans) {
  for (size_t next = 1; next < spans.size(); ++next) {
    spans[next].end = std::max(spans[next].end, spans[next - 1].end);
    size_t back = spans.size() - 1 - next;
    spans[back].begin = std::min(spans[back].begin, spans[back + 1].begin);
  }
}

void cpu::planSteps(Kernel &kernel, Attribute schedule) {
  func::FuncOp function = kernel.getFunction();
  bool feeds = function->hasAttr(plan::kFeedsNextAttr);
  auto fed = function->getAttrOfType<DenseI64ArrayAttr>(plan::kFedInputsAttr);
  if ((!feeds && !fed) ||
      product(kernel.getSizes()).getConstant().value_or(0) == 0)
    return;
  std::optional<Tasks> tasks = getTasks(kernel, schedule);
  Box whole = getWholeBox(kernel);
  auto getWritten = [&](const Box &box) {
    return feeds ? getWrittenSpan(kernel, box) : Span{};
  };
  auto getRead = [&](const Box &box) {
    return fed ? getReadSpan(kernel, box, fed) : Span{};
  };
  // Without steps, the runtime launches it like any other.
  if (!tasks || !getWritten(whole) || !getRead(whole))
    return;

  SmallVector<Span> writes, reads;
  forEachTask(*tasks, whole, 0, [&](const Box &box) {
    writes.push_back(*getWritten(box));
    reads.push_back(*getRead(box));
  });
  makeMonotonic(writes);
  makeMonotonic(reads);

  ArrayRef<Span> pace = feeds ? writes : reads;
  int64_t least = std::max(kStepBytes, pace.back().end / kMaxSteps);
  SmallVector<int64_t> steps;
  for (size_t first = 0, end = 1; end <= pace.size(); ++end) {
    // A step leaves no gap in what it writes.
    if (end < pace.size() && (writes[end - 1].end > writes[end].begin ||
                              pace[end].begin - pace[first].begin < least))
      continue;
    steps.append({static_cast<int64_t>(end), writes[end - 1].end,
                  std::max<int64_t>(reads[first].begin, 0),
                  reads[end - 1].end});
    first = end;
  }
  function->setAttr(plan::kStepsAttr,
                    DenseI64ArrayAttr::get(function.getContext(), steps));
}
