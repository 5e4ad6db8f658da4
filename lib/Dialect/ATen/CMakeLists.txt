aten_aot_compiler_library(AtenAOTATen
  ArgumentSyntax.cpp
  Arguments.cpp
  ATenDialect.cpp
  BoundaryOps.cpp
  CallOp.cpp
  ControlOps.cpp
  DTypes.cpp
  Invocation.cpp
  Operator.cpp
  Operators.cpp
  ScalarOps.cpp
  Schema.cpp
  TypeRules/Backward.cpp
  TypeRules/Contraction.cpp
  TypeRules/Creation.cpp
  TypeRules/Elementwise.cpp
  TypeRules/Indexing.cpp
  TypeRules/Interpolation.cpp
  TypeRules/Movement.cpp
  TypeRules/Normalization.cpp
  TypeRules/Pooling.cpp
  TypeRules/Reduction.cpp
  TypeRules/TypeChecker.cpp
  TypeRules/View.cpp
  Writes.cpp)

# Registering hundreds of ops is cold code that takes a minute to optimise.
set_source_files_properties(Operators.cpp ATenDialect.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:Clang>:-Xclang;-disable-llvm-passes>")
# For the header with the stored forms of weights.
add_dependencies(AtenAOTATen AtenAOTSchema)
