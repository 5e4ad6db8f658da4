//===- host_defines.h - The annotations in CUDA's headers -----------------===//
//
// PyTorch's wheels bring the headers that include this file, but not the file.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_TEST_STAND_INS_HOST_DEFINES_H
#define ATEN_AOT_TEST_STAND_INS_HOST_DEFINES_H

#define CUDARTAPI
#define CUDARTAPI_CDECL
#define __host__
#define __device__
#define __device_builtin__
#define __cudart_builtin__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)

#endif // ATEN_AOT_TEST_STAND_INS_HOST_DEFINES_H
