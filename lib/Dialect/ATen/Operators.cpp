//===- Operators.cpp - Register the declared operators --------------------===//
//
// Their classes are slow to compile, so no other file sees them.
//
//===----------------------------------------------------------------------===//

#include "TypeRules/TypeRules.h"
#include "aten-aot/Dialect/ATen/Operator.h"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/ATen/Operators.h.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/ATen/Operators.cpp.inc"

void aten_aot::aten::ATenDialect::addDeclaredOperators() {
  addOperations<
#define GET_OP_LIST
#include "aten-aot/Dialect/ATen/Operators.cpp.inc"
      >();
}
