//===- Observer.cpp - Watching a call, step by step -----------------------===//

#include "Runtime/Interpreter/Observer.h"

#include <algorithm>
#include <utility>

namespace aten_aot {
namespace {

thread_local Observer *watching = nullptr;

} // namespace

Observer *Observer::current() { return watching; }

Observer::Scope::Scope(Observer *observer)
    : outer(std::exchange(watching, observer)) {}

Observer::Scope::~Scope() { watching = outer; }

int64_t bytesMoved(const fb::Launch &launch, const int64_t *scalars) {
  // Counting down from the bound cannot overflow.
  int64_t accessed = std::max<int64_t>(scalars[launch.bytes()], 0);
  int64_t left = accessed;
  for (const fb::Pointer *pointer : *launch.pointers())
    left -= std::clamp<int64_t>(scalars[pointer->bytes()], 0, left);
  return accessed - left;
}

} // namespace aten_aot
