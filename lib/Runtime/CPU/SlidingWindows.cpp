//===- SlidingWindows.cpp - Run kernels in turns, in the cache ------------===//
//
// The threads share out the steps of the last kernel. For each, a thread runs
// just those steps of the kernel before that it needs, and so on back. What
// passes between two kernels lives in a window that the thread owns:
//
//   the buffer   |------------------------------------------------|
//   the window              |==========........|
//                           base       filled   base + capacity
//
// A kernel gets the address at which the buffer would begin. Where two threads'
// shares meet, both compute the rows that a convolution needs of the other's.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CPU/SlidingWindows.h"

#include "Runtime/CPU/Threads.h"
#include "aten-aot/Artifact/Accessors.h"

#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <cstring>

namespace aten_aot {
namespace {

/// Kernels count on this alignment of a buffer.
constexpr int64_t cacheLine = 64;
/// A thread's share of a buffer must be so many times what a step needs of it,
/// or too much would be computed twice.
constexpr int64_t leastShare = 4;
/// A step that needs more than this would not find it in the cache.
constexpr int64_t mostNeeded = 1 << 20;

std::span<const fb::Step> stepsOf(const fb::Program &program,
                                  const KernelLaunch &launch) {
  const fb::Kernel &kernel = *program.kernels()->Get(launch.kernel);
  const auto &steps = itemsOf(kernel.steps());
  if (steps.size() == 0 ||
      steps[steps.size() - 1]->task_end() * kernel.parts() != launch.tasks)
    return {};
  return {steps[0], steps.size()};
}

/// The most that one step reads, and the most that one writes for it.
std::pair<int64_t, int64_t> measure(std::span<const fb::Step> producer,
                                    std::span<const fb::Step> consumer) {
  int64_t read = 0, written = 0, end = 0;
  for (const fb::Step &step : consumer)
    read = std::max(read, step.read_end() - step.read_begin());
  for (const fb::Step &step : producer)
    written = std::max(written,
                       step.write_end() - std::exchange(end, step.write_end()));
  return {read, written};
}

/// A launch, with what all threads know of it.
struct Link {
  const KernelLaunch *launch;
  std::span<const fb::Step> steps;
  int64_t parts;
  /// Of its result's window in a thread's memory.
  int64_t offset = 0, capacity = 0;
};

/// Offsets are bytes of the buffer.
struct Window {
  /// Where its memory begins, and the part of that which has been computed.
  int64_t base = 0, first = 0, filled = 0;
  size_t nextStep = 0;
};

/// What a thread keeps between its turns.
struct Workspace {
  c10::DataPtr memory;
  int64_t bytes = 0;
  uint64_t run = 0;
  c10::SmallVector<Window, 4> windows;
};

struct Slider {
  std::span<const Link> links;
  Workspace &space;
  RunTasks run;

  void fill(size_t link, int64_t begin, int64_t end);
  void runStep(size_t link, size_t step);
  char *memoryOf(size_t link) const {
    return static_cast<char *>(space.memory.get()) + links[link].offset;
  }
  int64_t addressOf(size_t link) const {
    return reinterpret_cast<intptr_t>(memoryOf(link)) -
           space.windows[link].base;
  }
};

/// Brings the bytes [begin, end) of a link's result into its window.
void Slider::fill(size_t link, int64_t begin, int64_t end) {
  std::span<const fb::Step> steps = links[link].steps;
  Window &window = space.windows[link];
  end = std::min(end, steps.back().write_end());
  if (begin >= end)
    return;
  if (begin < window.first || begin > window.filled) {
    window.nextStep =
        std::ranges::upper_bound(steps, begin, {}, &fb::Step::write_end) -
        steps.begin();
    window.filled =
        window.nextStep == 0 ? 0 : steps[window.nextStep - 1].write_end();
    window.base = window.filled / cacheLine * cacheLine;
    window.first = window.filled;
  }
  while (window.filled < end) {
    int64_t next = steps[window.nextStep].write_end();
    if (next - window.base > links[link].capacity) {
      window.first = std::min(begin, window.filled);
      int64_t base = window.first / cacheLine * cacheLine;
      std::memmove(memoryOf(link), memoryOf(link) + (base - window.base),
                   window.filled - base);
      window.base = base;
    }
    runStep(link, window.nextStep++);
    window.filled = next;
  }
}

void Slider::runStep(size_t link, size_t step) {
  const auto &[launch, steps, parts, offset, capacity] = links[link];
  c10::SmallVector<int64_t, 32> arguments(launch->arguments.begin(),
                                          launch->arguments.end());
  if (link > 0) {
    fill(link - 1, steps[step].read_begin(), steps[step].read_end());
    const KernelLaunch &producer = *links[link - 1].launch;
    std::replace(arguments.begin(), arguments.begin() + launch->inputCount,
                 producer.arguments[producer.inputCount], addressOf(link - 1));
  }
  if (link + 1 < links.size())
    arguments[launch->inputCount] = addressOf(link);
  run(launch->kernel, arguments.data(),
      step == 0 ? 0 : steps[step - 1].task_end() * parts,
      steps[step].task_end() * parts);
}

} // namespace

size_t countSliding(const fb::Program &program,
                    std::span<const KernelLaunch> group) {
  size_t count = 1;
  for (; count < group.size(); ++count) {
    const KernelLaunch &launch = group[count - 1];
    auto producer = stepsOf(program, launch),
         consumer = stepsOf(program, group[count]);
    if (producer.empty() || consumer.empty() ||
        launch.lengths.size() != launch.inputCount + 1)
      break;
    auto [read, written] = measure(producer, consumer);
    if (read + written > mostNeeded ||
        (read + written) * leastShare * at::get_num_threads() >
            producer.back().write_end())
      break;
  }
  return count;
}

void runSliding(const fb::Program &program, std::span<const KernelLaunch> group,
                RunTasks run) {
  c10::SmallVector<Link, 4> links;
  for (const KernelLaunch &launch : group)
    links.push_back({&launch, stepsOf(program, launch),
                     program.kernels()->Get(launch.kernel)->parts()});
  int64_t bytes = 0;
  for (size_t link = 0; link + 1 < links.size(); ++link) {
    // A window must hold what one step reads, a step of the producer beyond
    // each end of that, and an aligned start. With more room, it is moved less
    // often.
    auto [read, written] = measure(links[link].steps, links[link + 1].steps);
    int64_t needed = read + 2 * written + cacheLine;
    links[link].offset = bytes;
    links[link].capacity = ((needed + read / 2) / cacheLine + 1) * cacheLine;
    bytes += links[link].capacity;
  }
  static std::atomic<uint64_t> runs;
  uint64_t number = ++runs;
  runInParallel(std::ssize(links.back().steps), /*grain=*/1, /*parts=*/1,
                [&](int64_t begin, int64_t end) {
                  // It stays in this core's cache, from one group to the next.
                  thread_local Workspace space;
                  if (space.bytes < bytes) {
                    space.memory = c10::GetCPUAllocator()->allocate(bytes);
                    space.bytes = bytes;
                  }
                  if (std::exchange(space.run, number) != number)
                    space.windows.assign(links.size(), {});
                  for (int64_t step = begin; step < end; ++step)
                    Slider{links, space, run}.runStep(links.size() - 1, step);
                });
}

} // namespace aten_aot
