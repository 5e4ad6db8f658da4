//===- Threads.cpp - Sharing tasks among PyTorch's threads ----------------===//
//
// Each thread starts on an equal share, so that it meets the same data in one
// kernel after another. Then it helps the others, since cores differ in speed
// and are shared with other work.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CPU/Threads.h"

#include "aten-aot/Artifact/Message.h"

#include <ATen/Parallel.h>
#include <ATen/ceil_div.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/SmallVector.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <atomic>
#include <chrono>

namespace aten_aot {
namespace {

/// A thread takes 1 / `fraction` of what is left of a share at a time.
constexpr int64_t fraction = 4;

/// Padded so that no two lie in one cache line.
struct Share {
  int64_t next, end;
  std::array<int64_t, 14> padding;
};

struct Job {
  c10::function_ref<void(int64_t, int64_t)> run;
  /// The fewest tasks that are taken at a time.
  int64_t least;
  c10::SmallVector<Share, 16> shares = {};
  std::atomic_flag hasFailed = {};
  std::exception_ptr failure = nullptr;

  void drain(Share &share) const {
    std::atomic_ref<int64_t> next(share.next);
    int64_t begin = next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      int64_t left = share.end - begin;
      int64_t end = begin + std::min(left, std::max(least, left / fraction));
      if (!next.compare_exchange_weak(begin, end, std::memory_order_relaxed))
        continue;
      run(begin, end);
      begin = end;
    }
  }
};

void work(int64_t thread, int64_t, void *context) {
  auto &job = *static_cast<Job *>(context);
  try {
    for (size_t step = 0; step < job.shares.size(); ++step)
      job.drain(job.shares[(thread + step) % job.shares.size()]);
  } catch (...) {
    if (!job.hasFailed.test_and_set())
      job.failure = std::current_exception();
  }
}

/// Into how many ranges to cut each group, so that the slowest thread ends as
/// early as it can.
int64_t chooseCuts(int64_t groups, int64_t parts, int64_t threads) {
  // Each range reads its weights again, which costs this share of a group.
  constexpr double rangeCost = 0.1;
  // Ranges differ in their times, so the slowest of many threads is that many
  // ranges late.
  double lateness = 1 - 2 / static_cast<double>(std::max<int64_t>(threads, 2));
  auto estimate = [&](int64_t cuts) {
    double longest = static_cast<double>(at::ceil_div(parts, cuts)) /
                     static_cast<double>(parts);
    double range = (longest + 1 / static_cast<double>(cuts)) / 2 + rangeCost;
    return (static_cast<double>(at::ceil_div(groups * cuts, threads)) +
            lateness) *
           range;
  };
  int64_t best = 1;
  // With this many groups for each thread, whole ones share out evenly enough.
  constexpr int64_t manyGroupsPerThread = 8;
  if (groups < manyGroupsPerThread * threads)
    for (int64_t cuts = 2; cuts <= parts; ++cuts)
      if (estimate(cuts) < estimate(best))
        best = cuts;
  return best;
}

thread_local std::vector<RangeTimes> *recording = nullptr;

void record(const Job &job, int64_t ranges, int64_t threads) {
  std::vector<double> seconds;
  auto last = std::chrono::steady_clock::now();
  for (int64_t begin = 0; begin < ranges; begin += job.least) {
    job.run(begin, std::min(begin + job.least, ranges));
    // The clock's own time counts with the range, and not as a serial part.
    auto now = std::chrono::steady_clock::now();
    seconds.push_back(
        std::chrono::duration<double>(now - std::exchange(last, now)).count());
  }
  recording->emplace_back(threads, std::move(seconds));
}

} // namespace

std::vector<RangeTimes> timeRanges(c10::function_ref<void()> action) {
  std::vector<RangeTimes> times;
  auto restore = c10::make_scope_exit(
      [outer = std::exchange(recording, &times)] { recording = outer; });
  action();
  return times;
}

void runInParallel(int64_t tasks, int64_t grain, int64_t parts,
                   c10::function_ref<void(int64_t, int64_t)> run) {
  int64_t threads = tasks <= grain ? 1
                                   : std::min<int64_t>(at::get_num_threads(),
                                                       (tasks - 1) / grain + 1);
  if (threads == 1)
    return run(0, tasks);

  if (parts < 1 || tasks % parts != 0)
    parts = 1;
  int64_t cuts = chooseCuts(tasks / parts, parts, threads);
  int64_t ranges = tasks / parts * cuts;
  threads = std::min(threads, ranges);
  auto getTask = [&](int64_t range) {
    return range / cuts * parts + range % cuts * parts / cuts;
  };
  auto runRanges = [&](int64_t begin, int64_t end) {
    run(getTask(begin), getTask(end));
  };
  Job job{runRanges, std::max<int64_t>(grain / parts * cuts / 2, 1)};
  if (recording) [[unlikely]]
    return record(job, ranges, threads);
  job.shares.resize_for_overwrite(threads);
  int64_t begin = 0;
  for (Share &share : job.shares) {
    share.next = begin;
    share.end = begin += (ranges - begin) / (job.shares.end() - &share);
  }
  // at::parallel_for is inline, so it would use our OpenMP runtime, or none.
  if (torch_parallel_for(0, threads, 1, work, &job) != AOTI_TORCH_SUCCESS)
    fail("PyTorch's thread pool failed to run a kernel");
  if (job.failure)
    std::rethrow_exception(job.failure);
}

} // namespace aten_aot
