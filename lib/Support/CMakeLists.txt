aten_aot_compiler_library(AtenAOTSupport
  Body.cpp
  Generic.cpp
  IndexExpr.cpp
  IndexIR.cpp
  IndexSimplify.cpp
  Layout.cpp
  TensorBuilder.cpp
  Verify.cpp
  LINK AtenAOTATen AtenAOTPlan)
