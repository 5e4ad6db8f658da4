add_library(AtenAOTSimulator STATIC
  Counting.cpp
  DecodeBits.cpp
  DecodeBody.cpp
  DecodeComparison.cpp
  DecodeConversion.cpp
  DecodeFloat.cpp
  DecodeInteger.cpp
  DecodeMemory.cpp
  DecodeSynchronization.cpp
  Decoder.cpp
  Device.cpp
  Driver.cpp
  Lanes.cpp
  Launch.cpp
  Memory.cpp
  Parser.cpp
  SharedChecker.cpp
  Syntax.cpp
  Warp.cpp)
set_target_properties(AtenAOTSimulator PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# Each operation must round once. Nothing reads errno or the exception flags, and saying so lets loops vectorise.
target_compile_options(AtenAOTSimulator PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
