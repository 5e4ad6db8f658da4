//===- Memory.cpp - Checked access to memory ------------------------------===//

#include "Memory.h"

#include "Lanes.h"

#include <algorithm>
#include <mutex>

namespace aten_aot::simulator {

using Kind = Finding::Kind;

static bool fitsIn(uint64_t size, uint64_t offset, uint64_t bytes) {
  return bytes <= size && offset <= size - bytes;
}

static bool contains(const MemoryRange &range, uint64_t address,
                     uint64_t bytes) {
  return fitsIn(range.bytes, address - addressOf(range.data), bytes);
}

Memory::Memory(const LaunchRequest &request)
    : launch(request), ranges(request.ranges),
      likelyRange(request.kernel.code.size()), shared(request.sharedBytes()),
      launchOrder(request), sharedChecker(request, launchOrder),
      globalChecker(launchOrder) {
  ranges.insert(ranges.end(), request.module.variables.begin(),
                request.module.variables.end());
  // So that `likelyRange` is valid even if there is no other.
  ranges.emplace_back();
  for (const MemoryRange &range : ranges)
    mayChange.push_back(
        std::ranges::any_of(ranges, [&](const MemoryRange &other) {
          return other.writable && (contains(other, addressOf(range.data), 1) ||
                                    contains(range, addressOf(other.data), 1));
        }));
  if (request.counting)
    for (const MemoryRange &range : request.ranges) {
      reads.emplace_back(range);
      writes.emplace_back(range);
    }
}

void Memory::startBlock() {
  launchOrder.startBlock();
  sharedChecker.startBlock();
}

void Memory::addCounters(Counters &counters) const {
  for (size_t i = 0; i < reads.size(); ++i)
    counters.ranges.push_back({ranges[i], reads[i].total(), writes[i].total()});
  counters.sharedRequests = sharedRequests;
  counters.bankConflicts = bankConflicts;
}

std::string Memory::readString(uint64_t address) const {
  for (const MemoryRange &range : ranges)
    if (contains(range, address, 1)) {
      const char *text = reinterpret_cast<const char *>(address);
      return {text,
              std::find(text,
                        static_cast<const char *>(range.data) + range.bytes,
                        '\0')};
    }
  return "an assertion failed";
}

Memory::Request::Request(const Instruction &step, const WarpState &warp,
                         Opcode opcode, unsigned bytes, Slot base,
                         uint64_t offset)
    : step(step), warp(warp), opcode(opcode), bytes(bytes) {
  for (unsigned lane = 0; lane < warpSize; ++lane)
    addresses[lane] = getLane<uint64_t>(warp.rows + base, lane) + offset;
}

void Memory::Request::fail(Kind kind, unsigned lane,
                           const std::string &place) const {
  const char *fault = kind == Kind::Misaligned ? "misaligned "
                      : kind == Kind::ReadOnly ? "forbidden "
                                               : "out-of-bounds ";
  throw Fault{kind, warp.firstThread + lane,
              concat(fault, writes() ? "write" : "read", " of ",
                     kind == Kind::Misaligned ? bytes : bytesOf(lane),
                     " bytes at ", place)};
}

std::string Memory::describeGlobal(uint64_t address) const {
  auto distance = [&](const MemoryRange &range) {
    uint64_t start = addressOf(range.data);
    return address < start                 ? start - address
           : address - start < range.bytes ? 0
                                           : address - start - range.bytes + 1;
  };
  auto nearest = std::ranges::min_element(launch.ranges, {}, distance);
  if (nearest == launch.ranges.end() || distance(*nearest) > windowBytes)
    return concat("address 0x", std::hex, address);
  return concat("offset ", int64_t(address - addressOf(nearest->data)),
                " of range ", nearest - launch.ranges.begin(), ", which has ",
                nearest->bytes,
                nearest->writable ? " bytes" : " read-only bytes");
}

size_t Memory::findRange(const Request &request, unsigned lane) const {
  uint64_t address = request.addresses[lane];
  Kind kind = Kind::OutOfBounds;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (!contains(ranges[i], address, request.bytesOf(lane)))
      continue;
    if (address % request.bytes)
      kind = Kind::Misaligned;
    else if (request.writes() && !ranges[i].writable)
      kind = Kind::ReadOnly;
    else
      return i;
  }
  request.fail(kind, lane, describeGlobal(address));
}

void Memory::resolveGlobal(Request &request, Mask lanes) {
  uint32_t &likely = likelyRange[&request.step - launch.kernel.code.data()];
  const MemoryRange &range = ranges[likely];
  if (!launch.counting && range.bytes >= request.bytes &&
      (range.writable || !request.writes())) {
    uint64_t start = addressOf(range.data), farthest = 0, anyBits = 0;
    forEachLane(lanes, [&](unsigned lane) {
      farthest = std::max(farthest, request.addresses[lane] - start);
      anyBits |= request.addresses[lane];
    });
    if (farthest <= range.bytes - request.bytes &&
        !(anyBits & (request.bytes - 1))) {
      if (mayChange[likely])
        checkGlobalRaces(request, lanes);
      return;
    }
  }

  std::array<size_t, warpSize> found;
  Mask changing = 0;
  forEachLane(lanes, [&](unsigned lane) {
    likely = uint32_t(found[lane] = findRange(request, lane));
    changing |= Mask(mayChange[likely]) << lane;
  });
  checkGlobalRaces(request, changing);
  while (launch.counting && lanes) {
    size_t index = found[std::countr_zero(lanes)];
    Mask together = 0;
    forEachLane(lanes, [&](unsigned lane) {
      together |= Mask(found[lane] == index) << lane;
    });
    lanes &= ~together;
    if (index < reads.size() && request.reads())
      reads[index].addRequest(request.addresses, together, request.bytes,
                              request.sizes);
    if (index < writes.size() && request.writes())
      writes[index].addRequest(request.addresses, together, request.bytes,
                               request.sizes);
  }
}

void Memory::checkSharedBounds(const Request &request, Mask lanes) const {
  forEachLane(lanes, [&](unsigned lane) {
    uint64_t offset = request.addresses[lane];
    bool inside = fitsIn(shared.size(), offset, request.bytes);
    if (!inside || offset & (request.bytes - 1))
      request.fail(inside ? Kind::Misaligned : Kind::OutOfBounds, lane,
                   concat("offset ", int64_t(offset),
                          " of shared memory, which has ", shared.size(),
                          " bytes"));
  });
}

void Memory::resolveShared(Request &request, Mask lanes) {
  checkSharedBounds(request, lanes);
  checkSharedRaces(request, lanes);
  if (launch.counting) {
    ++sharedRequests;
    bankConflicts +=
        countBankConflicts(request.addresses, lanes, request.bytes);
  }
  forEachLane(lanes, [&](unsigned lane) {
    request.addresses[lane] += addressOf(shared.data());
  });
}

void Memory::resolveLocal(Request &request, Mask lanes) const {
  size_t size = launch.kernel.localBytes;
  forEachLane(lanes, [&](unsigned lane) {
    uint64_t offset = request.addresses[lane];
    bool inside = fitsIn(size, offset, request.bytes);
    if (!inside || offset & (request.bytes - 1))
      request.fail(inside ? Kind::Misaligned : Kind::OutOfBounds, lane,
                   concat("offset ", int64_t(offset),
                          " of local memory, which has ", size, " bytes"));
    request.addresses[lane] += addressOf(request.warp.local) + lane * size;
  });
}

void Memory::resolveGeneric(Request &request, Mask lanes) {
  auto takeWindow = [&](uint64_t window) {
    Mask inside = 0;
    forEachLane(lanes, [&](unsigned lane) {
      if (request.addresses[lane] - window < windowBytes) {
        request.addresses[lane] -= window;
        inside |= Mask(1) << lane;
      }
    });
    lanes &= ~inside;
    return inside;
  };
  if (Mask inside = takeWindow(sharedWindow))
    resolveShared(request, inside);
  resolveLocal(request, takeWindow(localWindow));
  resolveGlobal(request, lanes);
}

template <typename T>
static void transfer(const Instruction &step, Row *rows,
                     const Addresses &addresses, Mask lanes) {
  using Held = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  if (step.opcode == Opcode::Atomic) {
    // Launches on other host threads may share the memory.
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    return forEachLane(lanes, [&](unsigned lane) {
      T old;
      std::memcpy(&old, pointerTo(addresses[lane]), sizeof(T));
      T value =
          T(step.combine(old, T(getLane<Held>(rows + step.operands[0], lane)),
                         T(getLane<Held>(rows + step.operands[1], lane))));
      std::memcpy(pointerTo(addresses[lane]), &value, sizeof(T));
      setLane<Held>(rows + step.result, lane, old);
    });
  }
  auto eachLane = [&](auto visit) {
    if (lanes != ~Mask(0))
      return forEachLane(lanes, visit);
    for (unsigned lane = 0; lane < warpSize; ++lane)
      visit(lane);
  };
  for (size_t i = 0; i < step.elements; ++i) {
    Row *row = rows + step.operands[i];
    if (step.opcode == Opcode::Load)
      eachLane([&](unsigned lane) {
        T value;
        std::memcpy(&value, pointerTo(addresses[lane]) + i * sizeof(T),
                    sizeof(T));
        setLane<Held>(row, lane, value);
      });
    else
      eachLane([&](unsigned lane) {
        T value = T(getLane<Held>(row, lane));
        std::memcpy(pointerTo(addresses[lane]) + i * sizeof(T), &value,
                    sizeof(T));
      });
  }
}

void Memory::access(const Instruction &step, const WarpState &warp,
                    Mask lanes) {
  Request request(step, warp, step.opcode, step.elementBytes * step.elements,
                  step.address, step.offset);
  if (step.space == Space::Global)
    resolveGlobal(request, lanes);
  else if (step.space == Space::Shared)
    resolveShared(request, lanes);
  else if (step.space == Space::Local)
    resolveLocal(request, lanes);
  else
    resolveGeneric(request, lanes);

  switch (step.elementBytes) {
  case 1:
    return transfer<uint8_t>(step, warp.rows, request.addresses, lanes);
  case 2:
    return transfer<uint16_t>(step, warp.rows, request.addresses, lanes);
  case 4:
    return transfer<uint32_t>(step, warp.rows, request.addresses, lanes);
  default:
    return transfer<uint64_t>(step, warp.rows, request.addresses, lanes);
  }
}

} // namespace aten_aot::simulator
