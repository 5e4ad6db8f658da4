//===- Warp.cpp - Runs the threads of a warp ------------------------------===//

#include "Warp.h"

#include "Lanes.h"

#include <algorithm>

namespace aten_aot::simulator {

using Kind = Finding::Kind;

static void join(std::vector<Warp::Group> &groups, size_t position,
                 Mask lanes) {
  auto place = std::ranges::find_if(groups, [&](const Warp::Group &group) {
    return group.position <= position;
  });
  if (place != groups.end() && place->position == position)
    place->lanes |= lanes;
  else
    groups.insert(place, {position, lanes});
}

void Warp::fail(Kind kind, Mask lanes, std::string message) const {
  throw Fault{kind, state.firstThread + std::countr_zero(lanes),
              std::move(message)};
}

void Warp::restart() {
  live = threads;
  ready.assign(1, {0, threads});
}

void Warp::passBarrier() {
  for (Group group : barred)
    join(ready, group.position + 1, group.lanes);
  barred.clear();
}

void Warp::run() {
  while (!ready.empty()) {
    Group group = ready.back();
    ready.pop_back();
    position = group.position;
    runGroup(group.lanes);
    wakeStalled();
  }
  if (!stalled.empty())
    failStalled();
}

void Warp::failStalled() {
  auto [where, lanes] = stalled.back();
  position = where;
  unsigned missing = std::countr_zero(awaited(code[where], lanes) & ~lanes);
  if (!needsWholeWarp(code[where].opcode))
    fail(Kind::DivergentShuffle, lanes,
         concat("lane ", missing,
                " is in the member mask but does not reach this instruction"));
  fail(Kind::DivergentMatrix, lanes,
       concat("this instruction needs the whole warp, but lane ", missing,
              live >> missing & 1      ? " does not reach it"
              : threads >> missing & 1 ? " has exited"
                                       : " is not in the block"));
}

Mask Warp::awaited(const Instruction &step, Mask lanes) const {
  if (needsWholeWarp(step.opcode))
    return ~Mask(0);
  Mask members = 0;
  forEachLane(lanes, [&](unsigned lane) {
    members |= state.rows[step.address].lane[lane];
  });
  return members & live;
}

void Warp::wakeStalled() {
  std::erase_if(stalled, [&](const Group &group) {
    if (awaited(code[group.position], group.lanes) & ~group.lanes)
      return false;
    join(ready, group.position, group.lanes);
    return true;
  });
}

void Warp::runGroup(Mask lanes) {
  Row *rows = state.rows;
  size_t next = ready.empty() ? SIZE_MAX : ready.back().position;
  for (; position < next; ++position) {
    const Instruction &step = code[position];
    statements += step.startsStatement;
    Mask enabled = lanes;
    if (step.guard != Sink) {
      enabled &= trueLanes(rows[step.guard]) ^ -Mask(step.guardNegated);
      if (!enabled)
        continue;
    }
    if (step.opcode == Opcode::Compute) {
      if (step.rounding == FE_TONEAREST) {
        step.compute(step, rows, enabled);
        continue;
      }
      std::fesetround(step.rounding);
      step.compute(step, rows, enabled);
      std::fesetround(FE_TONEAREST);
    } else if (step.opcode <= Opcode::Atomic) {
      memory.access(step, state, enabled);
    } else if (step.opcode == Opcode::Copy) {
      memory.copyAsync(step, state, enabled);
    } else if (step.opcode <= Opcode::WaitForCopies) {
      memory.synchronizeCopies(step, state, enabled);
    } else if (needsWholeWarp(step.opcode) && enabled == ~Mask(0)) {
      runMatrix(step);
    } else {
      if (Mask rest = runControl(step, lanes, enabled))
        join(ready, position + 1, rest);
      return;
    }
  }
  join(ready, position, lanes);
}

Mask Warp::runControl(const Instruction &step, Mask lanes, Mask enabled) {
  switch (step.opcode) {
  case Opcode::Branch:
    join(ready, step.offset, enabled);
    break;
  case Opcode::Exit:
    live &= ~enabled;
    break;
  case Opcode::Barrier:
    join(barred, position, enabled);
    break;
  case Opcode::Trap:
    fail(Kind::Trap, enabled, "the kernel trapped");
  case Opcode::Assert:
    fail(Kind::Assertion, enabled,
         memory.readString(getLane<uint64_t>(state.rows + step.address,
                                             std::countr_zero(enabled))));
  case Opcode::ComputeMatrix:
  case Opcode::LoadMatrix:
  case Opcode::StoreMatrix:
    if (enabled != lanes)
      fail(Kind::DivergentMatrix, lanes & ~enabled,
           "this instruction needs the whole warp, but its guard is false "
           "for only some lanes");
    join(stalled, position, enabled);
    break;
  default:
    if (!(awaited(step, enabled) & ~enabled)) {
      runCollective(step, enabled);
      return lanes;
    }
    join(stalled, position, enabled);
  }
  return lanes & ~enabled;
}

void Warp::runMatrix(const Instruction &step) {
  if (step.opcode == Opcode::ComputeMatrix)
    step.compute(step, state.rows, ~Mask(0));
  else
    memory.accessMatrices(step, state);
}

void Warp::runCollective(const Instruction &step, Mask lanes) {
  const Row &members = state.rows[step.address];
  forEachLane(lanes, [&](unsigned lane) {
    if (!(members.lane[lane] >> lane & 1))
      fail(Kind::DivergentShuffle, Mask(1) << lane,
           "the thread is not in its own member mask");
  });
  if (step.opcode == Opcode::Shuffle)
    return shuffle(step, lanes);
  if (step.opcode == Opcode::Ballot) {
    Mask votes = trueLanes(state.rows[step.operands[0]]) & lanes;
    return forEachLane(lanes, [&](unsigned lane) {
      state.rows[step.result].lane[lane] = votes & members.lane[lane];
    });
  }
  while (lanes) {
    Mask together = members.lane[std::countr_zero(lanes)] & lanes;
    memory.ordering().passWarpBarrier(state.firstThread, together);
    lanes &= ~together;
  }
}

void Warp::shuffle(const Instruction &step, Mask lanes) {
  Row *rows = state.rows;
  Row values = rows[step.operands[0]];
  forEachLane(lanes, [&](unsigned lane) {
    int self = int(lane);
    int b = int(rows[step.operands[1]].lane[lane] & 31);
    uint32_t c = rows[step.operands[2]].lane[lane];
    int segment = int(c >> 8 & 31);
    int bound = (self & segment) | (int(c & 31) & ~segment);
    int source = step.shuffle == ShuffleMode::Butterfly ? self ^ b
                 : step.shuffle == ShuffleMode::Down    ? self + b
                 : step.shuffle == ShuffleMode::Up
                     ? self - b
                     : (self & segment) | (b & ~segment);
    bool inRange =
        step.shuffle == ShuffleMode::Up ? source >= bound : source <= bound;
    if (!inRange)
      source = self;
    if (!((lanes & rows[step.address].lane[lane]) >> source & 1))
      fail(Kind::DivergentShuffle, Mask(1) << lane,
           concat("the shuffle reads lane ", source,
                  ", which takes no part in it"));
    rows[step.result].lane[lane] = values.lane[source];
    rows[step.operands[3]].lane[lane] = inRange;
  });
}

} // namespace aten_aot::simulator
