//===- SharedChecker.cpp - Finds races in shared memory -------------------===//

#include "SharedChecker.h"

#include "Lanes.h"

namespace aten_aot::simulator {

SharedChecker::SharedChecker(size_t bytes, unsigned granule, unsigned threads)
    : histories(bytes / granule), granuleShift(std::countr_zero(granule)),
      threads(threads) {}

void SharedChecker::passWarpBarrier(unsigned firstThread, Mask lanes) {
  metAt.resize(size_t(threads) * warpSize);
  ++now;
  forEachLane(lanes, [&](unsigned a) {
    forEachLane(lanes, [&](unsigned b) {
      metAt[(firstThread + a) * warpSize + b] = now;
    });
  });
}

void SharedChecker::startRequest(uint32_t line) {
  ++now;
  currentLine = line;
}

bool SharedChecker::races(const Access &earlier, unsigned thread,
                          bool atomic) const {
  if (earlier.time < lastBarrier || earlier.thread == thread ||
      (atomic && earlier.atomic))
    return false;
  return earlier.thread / warpSize != thread / warpSize || metAt.empty() ||
         metAt[thread * warpSize + earlier.thread % warpSize] < earlier.time;
}

[[noreturn, gnu::cold]] static void
reportRace(unsigned thread, const char *action, size_t address, unsigned other,
           const char *otherAction, uint32_t line) {
  throw Fault{Finding::Kind::SharedRace, thread,
              concat("race: ", action, " shared memory at offset ", address,
                     ", which thread ", other, " ", otherAction, " at line ",
                     line, " with no barrier since")};
}

void SharedChecker::read(unsigned thread, size_t address, size_t bytes,
                         bool atomic) {
  for (size_t i = address >> granuleShift;
       i < (address + bytes) >> granuleShift; ++i) {
    History &history = histories[i];
    if (history.write.time < blockStart)
      throw Fault{Finding::Kind::UnwrittenShared, thread,
                  concat("reads shared memory at offset ", i << granuleShift,
                         ", which the block has not written")};
    if (races(history.write, thread, atomic))
      reportRace(thread, "reads", i << granuleShift, history.write.thread,
                 "wrote", history.write.line);
    if (atomic)
      continue;
    if (history.read.thread != thread &&
        (history.earlierRead.time < lastBarrier ||
         history.read.thread / warpSize != thread / warpSize))
      history.earlierRead = history.read;
    history.read = {now, currentLine, uint16_t(thread), false};
  }
}

void SharedChecker::write(unsigned thread, size_t address, size_t bytes,
                          bool atomic, bool changes) {
  for (size_t i = address >> granuleShift;
       i < (address + bytes) >> granuleShift; ++i) {
    History &history = histories[i];
    if (races(history.write, thread, atomic) &&
        (changes || history.write.time != now))
      reportRace(thread, "writes", i << granuleShift, history.write.thread,
                 "wrote", history.write.line);
    for (const Access *read : {&history.read, &history.earlierRead})
      if (races(*read, thread, atomic))
        reportRace(thread, "writes", i << granuleShift, read->thread, "read",
                   read->line);
    history.write = {now, currentLine, uint16_t(thread), atomic};
  }
}

} // namespace aten_aot::simulator
