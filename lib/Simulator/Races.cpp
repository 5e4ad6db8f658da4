//===- Races.cpp - Shows each request to the race checkers ----------------===//

#include "Lanes.h"
#include "Memory.h"

namespace aten_aot::simulator {

/// What a store writes for one lane.
static std::array<std::byte, 32> storedBytes(const Instruction &step,
                                             const Row *rows, unsigned lane) {
  std::array<std::byte, 32> bytes = {};
  for (size_t i = 0; i < step.elements; ++i) {
    const Row *row = rows + step.operands[i];
    uint64_t value =
        step.elementBytes == 8 ? getLane<uint64_t>(row, lane) : row->lane[lane];
    std::memcpy(&bytes[i * step.elementBytes], &value, step.elementBytes);
  }
  return bytes;
}

/// The nearest of `lanes` below `lane` that has the same address.
static std::optional<unsigned> findTwin(const Addresses &addresses, Mask lanes,
                                        unsigned lane) {
  for (unsigned other = lane; other--;)
    if (lanes >> other & 1 && addresses[other] == addresses[lane])
      return other;
  return std::nullopt;
}

void Memory::checkSharedRaces(const Request &request, Mask lanes) {
  using Writer = SharedChecker::Writer;
  const Instruction &step = request.step;
  bool atomic = step.opcode == Opcode::Atomic;
  Writer writer = atomic                        ? Writer::Atomic
                  : step.opcode == Opcode::Copy ? Writer::CopyInFlight
                                                : Writer::Store;
  // The lane that gives a row's address is not the one that holds the row.
  Access::Spread spread =
      needsWholeWarp(step.opcode) ? Access::SeveralLanes : Access::OneThread;

  uint64_t end = 0;
  auto repeatsLowerLane = [&](unsigned lane) {
    if (step.opcode != Opcode::Store || request.addresses[lane] >= end)
      return false;
    std::optional<unsigned> twin = findTwin(request.addresses, lanes, lane);
    return twin && storedBytes(step, request.warp.rows, lane) ==
                       storedBytes(step, request.warp.rows, *twin);
  };
  Access first = launchOrder.stamp(step, request.warp.firstThread, spread);
  forEachLane(lanes, [&](unsigned lane) {
    Access access = first.inLane(lane);
    uint64_t offset = request.addresses[lane];
    if (request.reads())
      sharedChecker.read(access, offset, request.bytes, atomic);
    if (request.writes() && !repeatsLowerLane(lane))
      sharedChecker.write(access, offset, request.bytes, writer);
    end = std::max(end, offset + 1);
  });
}

void Memory::checkGlobalRaces(const Request &request, Mask lanes) {
  const Instruction &step = request.step;
  bool isPlainStore = request.opcode == Opcode::Store && !step.isStrong;

  auto fail = [&](unsigned lane, Access earlier, const char *action) {
    throw Fault{Finding::Kind::GlobalRace, request.warp.firstThread + lane,
                concat("race: ", request.writes() ? "writes " : "reads ",
                       describeGlobal(request.addresses[lane]), ", where ",
                       launchOrder.describe(earlier, action),
                       launchOrder.inThisBlock(earlier)
                           ? " with no barrier since"
                           : "")};
  };
  // Stores of one value leave that value in whichever order they run.
  auto repeatsValue = [&](unsigned lane) {
    auto bytes = storedBytes(step, request.warp.rows, lane);
    if (auto twin = findTwin(request.addresses, lanes, lane))
      return bytes == storedBytes(step, request.warp.rows, *twin);
    return std::memcmp(bytes.data(), pointerTo(request.addresses[lane]),
                       request.bytes) == 0;
  };

  Access first = launchOrder.stamp(step, request.warp.firstThread);
  forEachLane(lanes, [&](unsigned lane) {
    Access access = first.inLane(lane);
    uint64_t address = request.addresses[lane];
    if (isPlainStore) {
      auto [write, read] = globalChecker.write(access, address, request.bytes);
      if (read)
        fail(lane, read, "read or used an atomic");
      if (write && !repeatsValue(lane))
        fail(lane, write, "wrote another value");
      return;
    }
    // Part of a copy's source goes in aligned pieces, the largest first.
    for (unsigned left = request.bytesOf(lane); left;) {
      unsigned piece = std::bit_floor(left);
      if (Access write = globalChecker.read(access, address, piece))
        fail(lane, write, "wrote");
      address += piece;
      left -= piece;
    }
  });
}

} // namespace aten_aot::simulator
