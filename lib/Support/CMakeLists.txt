aten_aot_compiler_library(AtenAOTSupport
  Body.cpp
  Contraction.cpp
  Generic.cpp
  IndexContext.cpp
  IndexExpr.cpp
  IndexIR.cpp
  IndexSimplify.cpp
  Layout.cpp
  Processor.cpp
  TensorBuilder.cpp
  Verify.cpp
  LINK AtenAOTATen AtenAOTPlan)
