//===- AMX.cpp - AMX's tile registers -------------------------------------===//

#include "AMX.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

void amx::call(LaneBuilder &builder, const Twine &name,
               ArrayRef<int64_t> registers, ValueRange operands) {
  SmallVector<Value> arguments;
  for (int64_t number : registers)
    arguments.push_back(builder.constant(builder.getI8Type(), number));
  llvm::append_range(arguments, operands);
  LLVM::CallIntrinsicOp::create(
      builder, builder.getStringAttr("llvm.x86." + name), arguments);
}

SmallVector<Value> amx::locate(LaneBuilder &builder, const Buffer &buffer,
                               const IndexExpr &offset,
                               const IndexExpr &pitch) {
  Value address = builder.getAddress(buffer, offset);
  return {address, builder.index(pitch * getElementBytes(buffer.elementType))};
}

void amx::withTiles(LaneBuilder &builder, const Buffer &scratch,
                    function_ref<void()> body) {
  // The palette, then from byte 16 each register's bytes a row, and from byte
  // 48 its rows.
  std::array<int8_t, kRowBytes> bytes = {1};
  for (int number : llvm::seq<int>(kRegisters)) {
    bytes[16 + 2 * number] = kRowBytes;
    bytes[48 + number] = kSide;
  }
  LLVM::StoreOp::create(
      builder,
      arith::ConstantOp::create(
          builder, DenseElementsAttr::get(
                       VectorType::get(bytes.size(), builder.getI8Type()),
                       ArrayRef(bytes))),
      scratch.pointer);
  call(builder, "ldtilecfg", {}, scratch.pointer);
  body();
  call(builder, "tilerelease", {});
}
