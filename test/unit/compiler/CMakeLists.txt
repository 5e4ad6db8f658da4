find_package(GTest REQUIRED CONFIG)

# A program of its own, since the other unit tests link LibTorch.
add_executable(aten-aot-compiler-tests IndexExprTest.cpp)
target_link_libraries(aten-aot-compiler-tests PRIVATE AtenAOTKernel GTest::gtest_main)
add_test(NAME compiler COMMAND aten-aot-compiler-tests)
