//===- Graph.h - Work that a device can repeat ------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_GRAPH_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_GRAPH_H

#include <c10/util/FunctionRef.h>

namespace aten_aot {

/// Launches and operators, with the addresses that they used. It owns the
/// memory that they allocated. One thread at a time may use it, and its device
/// must outlive it.
class Graph {
public:
  /// Waits for the last use to end.
  virtual ~Graph() = default;

  /// Calls `work`, which takes effect as usual. A GPU then calls it again, with
  /// no effect, to capture it. A replay fills the tensors of the last call.
  /// Returns false, with a warning, if the work was done but not captured.
  virtual bool record(c10::function_ref<void()> work) = 0;
  virtual void replay() = 0;

  /// These enclose each use, with the copies into and out of its memory, so
  /// that uses on different streams take turns.
  virtual void beginUse() {}
  virtual void endUse() noexcept {}
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_GRAPH_H
