//===- Fences.cpp - Keep LLVM from changing float results -----------------===//

#include "aten-aot/Target/Fences.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

static void fenceIfFloatCast(Instruction &cast) {
  if (isa<FPTruncInst>(cast)) {
    Value *wide = cast.getOperand(0);
    cast.setOperand(
        0, IRBuilder<>(&cast).CreateArithmeticFence(wide, wide->getType()));
  } else if (isa<FPExtInst>(cast)) {
    CallInst *fence = IRBuilder<>(cast.getNextNode())
                          .CreateArithmeticFence(&cast, cast.getType());
    cast.replaceAllUsesWith(fence);
    fence->setArgOperand(0, &cast);
  }
}

void aten_aot::fenceFloatCasts(Module &module) {
  for (Function &function : module)
    for_each(make_early_inc_range(instructions(function)), fenceIfFloatCast);
}

void aten_aot::removeFences(Module &module) {
  for (Function &function : module) {
    if (function.getIntrinsicID() != Intrinsic::arithmetic_fence)
      continue;
    for (User *user : make_early_inc_range(function.users())) {
      auto *fence = cast<CallInst>(user);
      fence->replaceAllUsesWith(fence->getArgOperand(0));
      fence->eraseFromParent();
    }
  }
}
