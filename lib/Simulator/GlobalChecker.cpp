//===- GlobalChecker.cpp - Finds races in global memory -------------------===//

#include "GlobalChecker.h"

#include <algorithm>
#include <bit>

namespace aten_aot::simulator {

static void subdivide(std::vector<Access> &cells, unsigned parts) {
  std::vector<Access> finer(cells.size() * parts);
  for (size_t i = 0; i < cells.size(); ++i)
    std::fill_n(&finer[i * parts], parts, cells[i]);
  cells = std::move(finer);
}

inline GlobalChecker::Page &GlobalChecker::findPage(uint64_t address,
                                                    unsigned bytes) {
  if (address / pageBytes != lastIndex) {
    lastPage = &pages[address / pageBytes];
    lastIndex = address / pageBytes;
  }
  Page &page = *lastPage;
  if (bytes < page.cellBytes) {
    subdivide(page.writes, page.cellBytes / bytes);
    subdivide(page.reads, page.cellBytes / bytes);
    page.cellBytes = bytes;
  }
  return page;
}

/// Those of `cells` that cover an access, or none if the page has none yet.
static std::span<Access> cover(std::vector<Access> &cells, unsigned cellBytes,
                               size_t offset, unsigned bytes) {
  if (cells.empty())
    return {};
  int shift = std::countr_zero(cellBytes);
  return {&cells[offset >> shift], bytes >> shift};
}

Access GlobalChecker::findRace(std::span<const Access> cells,
                               Access access) const {
  for (Access earlier : cells)
    if (races(earlier, access))
      return earlier;
  return {};
}

void GlobalChecker::record(std::span<Access> cells, Access access) const {
  // An earlier block's access races with all that this one would race with.
  for (Access &cell : cells)
    if (!ordering.inEarlierBlock(cell))
      ordering.merge(cell, access);
}

Access GlobalChecker::read(Access access, uint64_t address, unsigned bytes) {
  Page &page = findPage(address, bytes);
  if (page.reads.empty())
    page.reads.resize(pageBytes / page.cellBytes);
  size_t offset = address % pageBytes;
  record(cover(page.reads, page.cellBytes, offset, bytes), access);
  return findRace(cover(page.writes, page.cellBytes, offset, bytes), access);
}

GlobalChecker::Conflicts GlobalChecker::write(Access access, uint64_t address,
                                              unsigned bytes) {
  Page &page = findPage(address, bytes);
  if (page.writes.empty())
    page.writes.resize(pageBytes / page.cellBytes);
  size_t offset = address % pageBytes;
  std::span<Access> writes = cover(page.writes, page.cellBytes, offset, bytes);
  Conflicts conflicts = {
      findRace(writes, access),
      findRace(cover(page.reads, page.cellBytes, offset, bytes), access)};
  record(writes, access);
  return conflicts;
}

} // namespace aten_aot::simulator
