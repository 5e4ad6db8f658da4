# What both the build and the installed package need to know about LibTorch.

# _aten_aot_python_torch(<python> <variable>): the folder of its torch package, or nothing.
function(_aten_aot_python_torch python variable)
  execute_process(
    COMMAND ${python} -c "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

# _aten_aot_torch_version(<folder> <variable>): as in 2.14.1, or "unknown".
function(_aten_aot_torch_version folder variable)
  set(${variable} unknown PARENT_SCOPE)
  foreach(header headeronly/version.h csrc/api/include/torch/version.h)
    if(EXISTS "${folder}/include/torch/${header}")
      file(READ "${folder}/include/torch/${header}" text)
      if(text MATCHES "_MAJOR ([0-9]+).*_MINOR ([0-9]+).*_PATCH ([0-9]+)")
        set(${variable} ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3} PARENT_SCOPE)
        return()
      endif()
    endif()
  endforeach()
endfunction()

# _aten_aot_link_torch(<target> <folder>): makes the target's users use that LibTorch.
# find_package(Torch) would demand a CUDA Toolkit for a CUDA build of PyTorch.
# Linking only torch_cpu and c10 makes one binary serve both kinds of build.
function(_aten_aot_link_torch target folder)
  target_include_directories(${target} SYSTEM INTERFACE ${folder}/include ${folder}/include/torch/csrc/api/include)
  target_link_libraries(${target} INTERFACE ${folder}/lib/libtorch_cpu.so ${folder}/lib/libc10.so Threads::Threads)
endfunction()
