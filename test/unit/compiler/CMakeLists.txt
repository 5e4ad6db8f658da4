find_package(GTest REQUIRED CONFIG)

# A program of its own, since the other unit tests link LibTorch.
add_executable(aten-aot-compiler-tests IndexExprTest.cpp RemarkCollectorTest.cpp)
target_include_directories(aten-aot-compiler-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(aten-aot-compiler-tests PRIVATE AtenAOTCompiler GTest::gtest_main)
add_test(NAME compiler COMMAND aten-aot-compiler-tests)
