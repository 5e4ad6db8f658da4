//===- Graphs.h - Streams, their capture, and graphs ------------*- C++ -*-===//
//
// Work on a stream ends as soon as it is queued, unless the stream is
// capturing. A graph is the list of what was queued then, and a launch runs it
// in order.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_SIMULATOR_GRAPHS_H
#define ATEN_AOT_LIB_SIMULATOR_GRAPHS_H

#include "Result.h"

#include <functional>
#include <string_view>

namespace aten_aot::simulator {

bool isCapturing(const void *stream);

/// Adds a node to the stream's graph, or runs it if there is no capture.
Result enqueue(const void *stream, std::function<Result()> node);

/// Waiting for a capture is an error, and invalidates it.
Result waitForStream(const void *stream);
Result waitForAllStreams();

/// As driverSymbol, for the entry points of streams and graphs.
void *graphSymbol(std::string_view name);

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_GRAPHS_H
