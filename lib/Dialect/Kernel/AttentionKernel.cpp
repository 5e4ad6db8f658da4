//===- AttentionKernel.cpp - A kernel with an attention -------------------===//

#include "aten-aot/Dialect/Kernel/AttentionKernel.h"

#include "aten-aot/Dialect/Kernel/Axis.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

std::optional<AttentionKernel> AttentionKernel::match(Kernel &kernel,
                                                      Target target) {
  for (const Stage &stage : kernel.getStages())
    if (AttentionOp op = stage.op.getAttention())
      return AttentionKernel{describe(kernel.getContext(), op), &kernel, target,
                             &stage, op};
  return std::nullopt;
}

Indices AttentionKernel::getKernelLoops(IndexRange own) const {
  Indices loops;
  for (auto [loop, size] : llvm::zip(own, op.getStaticSizes()))
    if (size != 1)
      loops.push_back(loop);
  return loops;
}

bool aten_aot::takesFactors(const Instruction &instruction, AttentionOp op) {
  return llvm::all_of(std::array{&op.getQuery(), &op.getKey(), &op.getValue(),
                                 &op.getGradient()},
                      [&](Region *factor) {
                        return factor->empty() ||
                               instruction.takes(getFactorType(*factor),
                                                 getFactorType(*factor),
                                                 op.getSumType());
                      });
}

bool AttentionKernel::canUse(const Instruction &instruction) const {
  return instruction.isAvailable(target) && takesFactors(instruction, op);
}

bool AttentionKernel::fitsBlocks(const Instruction &instruction,
                                 int64_t blockQueries,
                                 int64_t blockKeys) const {
  return countBytes(target, blockQueries, blockKeys,
                    instruction.getStagedBytes(op.getContext())) <=
         getAttentionBytes(target);
}

Shape AttentionKernel::getGrid(KeyBlocksAttr schedule) const {
  return {batches, parts.value_or(1),
          gradient ? 1 : asSize(ceilDiv(queries, schedule.getQueries()))};
}

std::optional<int64_t>
AttentionKernel::getThreads(KeyBlocksAttr schedule) const {
  if (target.getCPU())
    return std::nullopt;
  return schedule.getQueries() / kCellQueries * cuda::kWarpSize;
}

LogicalResult AttentionKernel::verify(KeyBlocksAttr schedule) const {
  constexpr int64_t kMaxGPUBlock = 128;
  const Instruction &instruction = *findInstruction(schedule.getInstruction());
  int64_t blockQueries = schedule.getQueries(), blockKeys = schedule.getKeys();
  if (getSizes() != getLoopSizes(kernel->getContext(), op))
    return emitMisfit(*kernel)
           << "the attention's rows do not follow from its queries and keys";
  if (!canUse(instruction))
    return emitMisfit(*kernel) << "the target lacks " << instruction.name
                               << ", or it does not take these factors";
  if (!fitsBlocks(instruction, blockQueries, blockKeys))
    return emitMisfit(*kernel) << "its blocks take more than "
                               << getAttentionBytes(target) << " bytes";
  if (target.getCPU())
    return success();
  if (!llvm::isPowerOf2_64(blockQueries) ||
      std::max(blockQueries, blockKeys) > kMaxGPUBlock)
    return emitMisfit(*kernel)
           << "on a GPU, a block's sides are powers of two up to "
           << kMaxGPUBlock;
  if (gradient && blockQueries != blockKeys)
    return emitMisfit(*kernel) << "on a GPU, the backward pass needs as many "
                                  "queries as keys in a block";
  return success();
}

LogicalResult AttentionKernel::verify(GridOp grid) const {
  auto attend = llvm::hasSingleElement(*grid.getBody())
                    ? dyn_cast<AttendOp>(grid.getBody()->front())
                    : nullptr;
  if (!attend)
    return grid.emitOpError("expected only a kernel.attend for an attention");
  KeyBlocksAttr schedule = attend.getSchedule();
  if (failed(verify(schedule)))
    return failure();
  Shape sizes = llvm::map_to_vector<4>(grid.getSizes(), [&](Value size) {
    return parseIndex(kernel->getContext(), size);
  });
  if (sizes != getGrid(schedule) ||
      grid.getThreads().value_or(0) !=
          static_cast<uint64_t>(getThreads(schedule).value_or(0)))
    return grid.emitOpError(
        "expected the sizes and the threads that its schedule has");
  return success();
}
