//===- TileTransfers.cpp - cp.async, ldmatrix and stmatrix ----------------===//

#include "Lanes.h"
#include "Memory.h"

namespace aten_aot::simulator {

void Memory::copyAsync(const Instruction &step, const WarpState &warp,
                       Mask lanes) {
  const Row &sizes = warp.rows[step.operands[1]];
  Request source(step, warp, Opcode::Load, step.elementBytes, step.operands[0],
                 /*offset=*/0);
  Request target(step, warp, Opcode::Store, step.elementBytes, step.address,
                 step.offset);

  // A lane that reads nothing may have any source address.
  Mask reading = 0;
  forEachLane(lanes, [&](unsigned lane) {
    if (sizes.lane[lane] > source.bytes)
      throw Fault{Finding::Kind::OutOfBounds, warp.firstThread + lane,
                  concat("a copy of ", source.bytes,
                         " bytes has a source size of ", sizes.lane[lane])};
    reading |= Mask(sizes.lane[lane] != 0) << lane;
  });
  source.sizes = &sizes;
  resolveGlobal(source, reading);
  resolveShared(target, lanes);

  // The bytes can move at once, since nothing may look at them before the wait.
  forEachLane(lanes, [&](unsigned lane) {
    std::byte *to = pointerTo(target.addresses[lane]);
    unsigned size = sizes.lane[lane];
    if (size)
      std::memcpy(to, pointerTo(source.addresses[lane]), size);
    if (size < target.bytes)
      std::memset(to + size, 0, target.bytes - size);
  });
}

void Memory::synchronizeCopies(const Instruction &step, const WarpState &warp,
                               Mask lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    if (step.opcode == Opcode::CommitCopies)
      sharedChecker.commitCopies(warp.firstThread + lane);
    else
      sharedChecker.waitForCopies(warp.firstThread + lane, step.offset);
  });
}

void Memory::accessMatrices(const Instruction &step, const WarpState &warp) {
  bool loads = step.opcode == Opcode::LoadMatrix;
  Request request(step, warp, loads ? Opcode::Load : Opcode::Store,
                  matrixRowBytes, step.address,
                  step.offset -
                      (step.space == Space::Generic ? sharedWindow : 0));
  // Lane 8m + r gives the address of row r of matrix m. On sm_75 the other
  // lanes need valid addresses too.
  unsigned rows = 8 * step.elements;
  if (launch.module.architecture < 80)
    checkSharedBounds(request, ~Mask(0));
  resolveShared(request, ~Mask(0) >> (warpSize - rows));

  // Lanes 4r to 4r + 3 hold row r.
  for (size_t i = 0; i < rows; ++i) {
    uint32_t *held = &warp.rows[step.operands[i / 8]].lane[i % 8 * 4];
    std::byte *stored = pointerTo(request.addresses[i]);
    if (loads)
      std::memcpy(held, stored, matrixRowBytes);
    else
      std::memcpy(stored, held, matrixRowBytes);
  }
}

} // namespace aten_aot::simulator
