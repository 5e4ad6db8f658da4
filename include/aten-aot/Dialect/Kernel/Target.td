//===- Target.td - What the passes know of a processor -----*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_TARGET_TD
#define ATEN_AOT_DIALECT_KERNEL_TARGET_TD

include "aten-aot/Dialect/Kernel/KernelDialect.td"

def Kernel_CPUAttr : Kernel_Attr<"CPU", "cpu"> {
  let summary = "A CPU to tile for";
  let description = [{
    The sizes of the caches are what one core can count on, which is less than
    the hardware has. Code that is tiled for one CPU runs on any other that has
    its features.

        #kernel.cpu<vector_bits = 256, vector_registers = 16, l1_bytes = 24576,
                    l2_bytes = 393216, l3_bytes = 25165824, threads = 16>
  }];
  let parameters = (ins
    Kernel_Count<"The width of a vector register: 128, 256 or 512">:$vector_bits,
    Kernel_Count<"The number of vector registers">:$vector_registers,
    Kernel_Count<"The L1 data cache">:$l1_bytes,
    Kernel_Count<"The L2 cache">:$l2_bytes,
    Kernel_Count<"The cache that the cores share">:$l3_bytes,
    Kernel_Count<"The threads that a kernel should have work for">:$threads,
    OptionalParameter<"::mlir::ArrayAttr", "What rows of the instruction table need, as strings">:$features);
  let builders = [
    AttrBuilder<(ins "int64_t":$vectorBits, "int64_t":$vectorRegisters,
                     CArg<"llvm::ArrayRef<llvm::StringRef>", "{}">:$features,
                     CArg<"std::array<int64_t, 3>", "{}">:$caches)>];
  let extraClassDeclaration = [{
    int64_t getLanes(mlir::Type type) const {
      return getVectorBits() / type.getIntOrFloatBitWidth();
    }
  }];
}

def Kernel_CUDAAttr : Kernel_Attr<"CUDA", "cuda"> {
  let summary = "An NVIDIA GPU to tile for";
  let description = [{
    For a plan that serves several architectures, this is what all of them have.

        #kernel.cuda<sm = 90, multiprocessors = 132, shared_bytes = 232448>
  }];
  let parameters = (ins
    Kernel_Count<"The compute capability, which decides the instructions: 90 for sm_90">:$sm,
    Kernel_Count<"The multiprocessors that a kernel should fill">:$multiprocessors,
    Kernel_Count<"The shared memory that a block may have">:$shared_bytes);
  let builders = [AttrBuilder<(ins "int64_t":$sm)>];
  let extraClassDeclaration = [{
    /// Two blocks for each multiprocessor hide each other's barriers.
    int64_t getBlocksToFill() const { return 2 * getMultiprocessors(); }
    /// The threads that keep all multiprocessors busy.
    int64_t getThreadsToFill() const { return 1024 * getMultiprocessors(); }
    /// What a block may declare. A launch has to ask for any more.
    int64_t getStaticSharedBytes() const {
      return std::min<int64_t>(getSharedBytes(), 48 << 10);
    }
    /// What every GPU that can run this one's code has too: a cubin for sm_80
    /// runs on sm_86, and PTX for sm_90 on sm_120.
    int64_t getPortableSharedBytes() const {
      return std::min<int64_t>(getSharedBytes(), 99 << 10);
    }
  }];
}

#endif // ATEN_AOT_DIALECT_KERNEL_TARGET_TD
