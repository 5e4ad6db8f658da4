//===- SharedChecker.cpp - Finds races in shared memory -------------------===//

#include "SharedChecker.h"

#include <algorithm>
#include <bit>
#include <span>

namespace aten_aot::simulator {

using Kind = Finding::Kind;

SharedChecker::SharedChecker(const LaunchRequest &request,
                             const Ordering &ordering)
    : ordering(ordering),
      granuleShift(std::countr_zero(request.kernel.sharedGranule)),
      threads(request.threads()),
      chunks(alignUp(request.sharedBytes(), chunkBytes) / chunkBytes),
      isSplit(chunks.size()) {}

void SharedChecker::split(size_t chunk) {
  size_t count = chunkBytes >> granuleShift;
  granules.resize(chunks.size() * count);
  std::fill_n(&granules[chunk * count], count, chunks[chunk]);
  isSplit[chunk] = true;
}

template <typename Visit>
void SharedChecker::forEachHistory(size_t address, unsigned bytes,
                                   Visit visit) {
  unsigned piece = std::min(bytes, chunkBytes);
  for (size_t end = address + bytes; address < end; address += piece) {
    size_t chunk = address / chunkBytes;
    if (piece < chunkBytes && !isSplit[chunk])
      split(chunk);
    std::span histories(&chunks[chunk], 1);
    if (isSplit[chunk])
      histories = {&granules[address >> granuleShift], piece >> granuleShift};
    for (size_t i = 0; i < histories.size(); ++i)
      visit(histories[i], address + (i << granuleShift));
  }
}

[[noreturn, gnu::cold]] static void fail(Kind kind, Access access,
                                         const char *action, size_t address,
                                         const std::string &conflict) {
  throw Fault{kind, access.thread,
              concat(kind == Kind::SharedRace ? "race: " : "", action,
                     " shared memory at offset ", address, ", which ",
                     conflict)};
}

void SharedChecker::failAfterWrite(Access access, const char *action,
                                   size_t address,
                                   const History &history) const {
  if (history.writer == Writer::CopyInFlight)
    fail(Kind::CopyInFlight, access, action, address,
         ordering.describe(history.write, "began to fill") +
             " and has not waited for");
  fail(Kind::SharedRace, access, action, address,
       history.writer == Writer::FinishedCopy
           ? ordering.describe(history.write, "filled") +
                 " with no barrier since its wait"
           : ordering.describe(history.write, "wrote") +
                 " with no barrier since");
}

void SharedChecker::read(Access access, size_t address, unsigned bytes,
                         bool atomic) {
  forEachHistory(address, bytes, [&](History &history, size_t place) {
    if (!ordering.inThisBlock(history.write))
      fail(Kind::UnwrittenShared, access, "reads", place,
           "the block has not written");
    if (history.writer == Writer::CopyInFlight ||
        (ordering.concurrent(history.write, access) &&
         !(atomic && history.writer == Writer::Atomic)))
      failAfterWrite(access, "reads", place, history);
    if (!atomic)
      ordering.merge(history.read, access);
  });
}

void SharedChecker::write(Access access, size_t address, unsigned bytes,
                          Writer writer) {
  const char *action =
      writer == Writer::CopyInFlight ? "copies into" : "writes";
  forEachHistory(address, bytes, [&](History &history, size_t place) {
    if (history.writer == Writer::CopyInFlight
            ? ordering.inThisBlock(history.write)
            : ordering.concurrent(history.write, access) &&
                  !(writer == Writer::Atomic && history.writer == writer))
      failAfterWrite(access, action, place, history);
    if (ordering.concurrent(history.read, access))
      fail(Kind::SharedRace, access, action, place,
           ordering.describe(history.read, "read") + " with no barrier since");
    ordering.merge(history.write, access);
    history.writer = writer;
  });
  // What is ordered after this write is ordered after all that came before it.
  for (size_t i = 0; i < bytes / chunkBytes; ++i) {
    chunks[address / chunkBytes + i] = {access, {}, writer};
    isSplit[address / chunkBytes + i] = false;
  }
  if (writer == Writer::CopyInFlight) {
    CopyQueue &queue = copiesOf(access.thread);
    queue.inFlight.push_back({uint32_t(address), bytes, queue.committedGroups});
  }
}

void SharedChecker::startBlock() {
  for (CopyQueue &queue : copies)
    queue.inFlight.clear();
}

SharedChecker::CopyQueue &SharedChecker::copiesOf(unsigned thread) {
  if (copies.empty())
    copies.resize(threads);
  return copies[thread];
}

void SharedChecker::commitCopies(unsigned thread) {
  ++copiesOf(thread).committedGroups;
}

void SharedChecker::waitForCopies(unsigned thread, uint64_t spared) {
  CopyQueue &queue = copiesOf(thread);
  auto copy = queue.inFlight.begin();
  for (; copy != queue.inFlight.end() &&
         queue.committedGroups - copy->group > spared;
       ++copy)
    forEachHistory(copy->address, copy->bytes, [&](History &history, size_t) {
      history.write.time = ordering.time();
      history.writer = Writer::FinishedCopy;
    });
  queue.inFlight.erase(queue.inFlight.begin(), copy);
}

} // namespace aten_aot::simulator
