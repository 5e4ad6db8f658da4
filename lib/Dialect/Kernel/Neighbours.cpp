//===- Neighbours.cpp - Schedules that are worth timing -------------------===//

#include "aten-aot/Dialect/Kernel/Neighbours.h"

#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

namespace {
/// The parameters of a `#kernel.tiled` that a neighbour may change.
struct Tiles {
  SmallVector<int64_t> block, tile;
  int64_t stages, interleave, grain;
  bool rowsFirst, prefetchLhs, prefetchRhs, prefetchEpilogue, stageRhs;
};

/// The same of a `#kernel.cpu_loops`.
struct Loops {
  SmallVector<int64_t> tile;
  int64_t unroll, interleave, grain;
  bool streams, prefetch;
};

class Collector {
public:
  Collector(Kernel &kernel, Target target) : kernel(kernel), target(target) {}

  void vary(TiledAttr old);
  void vary(CPULoopsAttr old);
  void vary(KeyBlocksAttr old);
  void vary(GPULoopsAttr old);

  SetVector<Attribute> found;

private:
  template <typename AttrT, typename... Ts>
  void addIfFits(Ts... parameters) {
    Location loc = kernel.getFunction().getLoc();
    ScopedDiagnosticHandler silence(loc.getContext(), [](Diagnostic &) {});
    Attribute schedule = AttrT::getChecked([&] { return emitError(loc); },
                                           loc.getContext(), parameters...);
    if (schedule && succeeded(verifySchedule(kernel, target, schedule)))
      found.insert(schedule);
  }
  DenseI64ArrayAttr getCounts(ArrayRef<int64_t> counts) const {
    return DenseI64ArrayAttr::get(target.getContext(), counts);
  }

  Kernel &kernel;
  Target target;
};
} // namespace

static int64_t scale(int64_t count, double factor, int64_t unit = 1) {
  auto units = static_cast<int64_t>(static_cast<double>(count) * factor) / unit;
  return std::max<int64_t>(units, 1) * unit;
}

void Collector::vary(TiledAttr old) {
  ContractionKernel product = *ContractionKernel::match(kernel, target);
  std::array sizes = {product.rows, product.columns,
                      aten_aot::product(kernel.getReducedSizes())};
  auto add = [&](function_ref<void(Tiles &)> change) {
    Tiles next{SmallVector<int64_t>(old.getBlock().asArrayRef()),
               SmallVector<int64_t>(old.getTile().asArrayRef()),
               old.getStages(),
               old.getInterleave(),
               old.getGrain(),
               old.getRowsFirst(),
               old.getPrefetchLhs(),
               old.getPrefetchRhs(),
               old.getPrefetchEpilogue(),
               old.getStageRhs()};
    change(next);
    addIfFits<TiledAttr>(old.getInstruction(), getCounts(next.block),
                         getCounts(next.tile), old.getUnroll(), next.rowsFirst,
                         next.stages, next.prefetchLhs, next.prefetchRhs,
                         next.prefetchEpilogue, next.interleave, next.grain,
                         old.getParts(), old.getStageLhs(), next.stageRhs,
                         old.getOverlapEpilogue());
  };
  auto resize = [&](std::array<double, 3> factors) {
    add([&](Tiles &next) {
      std::array units = {next.tile[0], next.tile[1], old.getUnroll()};
      for (auto [count, factor, unit, size] :
           llvm::zip_equal(next.block, factors, units, sizes))
        if (factor < 1 || (factor > 1 && !isKnownLess(size, count + 1)))
          count = scale(count, factor, unit);
    });
  };
  auto flip = [&](bool Tiles::*flag) {
    add([&](Tiles &next) { next.*flag = !(next.*flag); });
  };
  auto setHeight = [&](int64_t rows) {
    add([&](Tiles &next) {
      next.tile[0] = std::max<int64_t>(rows, 1);
      next.block[0] = scale(next.block[0], 1, next.tile[0]);
    });
  };

  flip(&Tiles::rowsFirst);
  for (double factor : {2.0, 0.5}) {
    resize({factor, 1, 1});
    resize({1, factor, 1});
    resize({1, 1, factor});
    resize({factor, 1 / factor, 1});
  }
  if (target.getCUDA()) {
    for (int64_t more : {-1, 1})
      add([&](Tiles &next) { next.stages += more; });
    return;
  }
  flip(&Tiles::prefetchRhs);
  flip(&Tiles::prefetchEpilogue);
  flip(&Tiles::prefetchLhs);
  if (int64_t rows = old.getTile()[0]; !isKnownLess(product.rows, rows + 1)) {
    setHeight(rows + (rows + 2) / 3);
    setHeight(rows * 3 / 4);
  }
  add([](Tiles &next) { next.interleave *= 2; });
  add([](Tiles &next) { next.grain = scale(next.grain, 0.25); });
  if (old.getStageRhs())
    flip(&Tiles::stageRhs);
}

void Collector::vary(CPULoopsAttr old) {
  auto add = [&](function_ref<void(Loops &)> change) {
    Loops next{SmallVector<int64_t>(old.getTile().asArrayRef()),
               old.getUnroll(),
               old.getInterleave(),
               old.getGrain(),
               old.getStreamingStores(),
               old.getPrefetch()};
    change(next);
    addIfFits<CPULoopsAttr>(getCounts(next.tile), old.getVectorLoop(),
                            old.getLanes(), next.unroll, next.interleave,
                            old.getTransposeLoop(), next.streams, next.prefetch,
                            next.grain);
  };
  // Tasks are cut along the innermost loop that they do not cover.
  for (double factor : {4.0, 0.25})
    add([&](Loops &next) {
      for (int64_t loop : llvm::reverse(llvm::seq(std::ssize(next.tile)))) {
        int64_t &count = next.tile[loop];
        if (count == 0 || isKnownLess(kernel.getSizes()[loop], count + 1))
          continue;
        bool isVector = old.getVectorLoop() == loop;
        count =
            scale(count, factor, isVector ? old.getLanes() * next.unroll : 1);
        return;
      }
    });
  for (double factor : {2.0, 0.5}) {
    add([&](Loops &next) { next.unroll = scale(next.unroll, factor); });
    if (old.getVectorLoop() >= kernel.getNumParallel())
      add([&](Loops &next) {
        next.interleave = scale(next.interleave, factor);
      });
  }
  add([](Loops &next) { next.prefetch = !next.prefetch; });
  add([](Loops &next) { next.streams = !next.streams; });
  for (double factor : {0.125, 8.0})
    add([&](Loops &next) { next.grain = scale(next.grain, factor); });
}

void Collector::vary(KeyBlocksAttr old) {
  for (double factor : {0.5, 2.0}) {
    addIfFits<KeyBlocksAttr>(old.getInstruction(),
                             scale(old.getQueries(), factor, /*unit=*/16),
                             old.getKeys());
    addIfFits<KeyBlocksAttr>(old.getInstruction(), old.getQueries(),
                             scale(old.getKeys(), factor));
  }
}

void Collector::vary(GPULoopsAttr old) {
  for (double factor : {2.0, 0.5})
    addIfFits<GPULoopsAttr>(scale(old.getThreads(), factor), old.getVariants());
}

SmallVector<Attribute> aten_aot::getNeighbours(Kernel &kernel, Target target,
                                               Attribute schedule) {
  Collector collector(kernel, target);
  llvm::TypeSwitch<Attribute>(schedule)
      .Case<TiledAttr, CPULoopsAttr, KeyBlocksAttr, GPULoopsAttr>(
          [&](auto old) { collector.vary(old); });
  collector.found.remove(schedule);
  return SmallVector<Attribute>(collector.found.getArrayRef());
}
