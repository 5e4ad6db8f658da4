add_subdirectory(Conversion)
add_subdirectory(Dialect/ATen)
add_subdirectory(Dialect/Plan)
add_subdirectory(Transforms)
