//===- Ordering.cpp - Which accesses barriers order -----------------------===//

#include "Ordering.h"

#include "Lanes.h"

namespace aten_aot::simulator {

uint32_t Ordering::tick() {
  if (now == UINT32_MAX) {
    std::string message = "the simulator runs fewer than 2^32 blocks and "
                          "barriers in one launch";
    throw Finding{Finding::Kind::InvalidLaunch, message, message};
  }
  return ++now;
}

void Ordering::passWarpBarrier(unsigned firstThread, Mask lanes) {
  metAt.resize(size_t(threads) * warpSize);
  tick();
  forEachLane(lanes, [&](unsigned a) {
    forEachLane(lanes, [&](unsigned b) {
      metAt[(firstThread + a) * warpSize + b] = now;
    });
  });
}

std::string Ordering::describe(Access access, const char *action) const {
  unsigned thread = access.thread;
  std::string who = inEarlierBlock(access)                  ? "another block"
                    : access.spread == Access::SeveralWarps ? "several warps"
                    : access.spread == Access::SeveralLanes
                        ? concat("lanes of warp ", thread / warpSize)
                        : concat("thread ", thread);
  if (access.step == Access::maxStep)
    return concat(who, " ", action);
  return concat(who, " ", action, " at line ", code[access.step].line);
}

} // namespace aten_aot::simulator
