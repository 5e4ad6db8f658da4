// RUN: aten-opt %s --set-target | FileCheck %s --check-prefix=CPU
// RUN: aten-opt %s --set-target=device=cuda --set-target | FileCheck %s --check-prefix=GPU
// RUN: not aten-opt %s --set-target --set-target=device=cuda 2>&1 | FileCheck %s --check-prefix=OTHER

// CPU:   kernel.target = #kernel.cpu<vector_bits = 512, vector_registers = 32
// GPU:   kernel.target = #kernel.cuda<sm = 90, multiprocessors = 132
// OTHER: error: expected a module for a GPU, got one for #kernel.cpu
module {}
