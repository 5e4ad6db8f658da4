add_library(AtenAOTSimulator STATIC
  Counting.cpp
  DecodeBits.cpp
  DecodeBody.cpp
  DecodeComparison.cpp
  DecodeConversion.cpp
  DecodeCopy.cpp
  DecodeFloat.cpp
  DecodeInteger.cpp
  DecodeMatrix.cpp
  DecodeMemory.cpp
  DecodeSynchronization.cpp
  Decoder.cpp
  Device.cpp
  Driver.cpp
  GlobalChecker.cpp
  Graphs.cpp
  Lanes.cpp
  Launch.cpp
  Matrix.cpp
  Memory.cpp
  Ordering.cpp
  Parser.cpp
  Races.cpp
  SharedChecker.cpp
  Syntax.cpp
  TileTransfers.cpp
  Warp.cpp)
set_target_properties(AtenAOTSimulator PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# Each operation must round once. Nothing reads errno or the exception flags, and saying so lets loops vectorise.
target_compile_options(AtenAOTSimulator PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
