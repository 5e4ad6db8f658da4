// RUN: aten-opt %s --split-input-file --verify-diagnostics -o /dev/null

// expected-error @below {{expected a #kernel.cpu or a #kernel.cuda for kernel.target}}
module attributes {kernel.target = "cpu"} {}

// -----

// expected-error @below {{expected multiprocessors from 1 to 4096, got 0}}
module attributes {kernel.target = #kernel.cuda<sm = 90, multiprocessors = 0, shared_bytes = 49152>} {}

// -----

// expected-error @below {{expected vector_bits to be a power of two from 128 to 512, got 100}}
module attributes {kernel.target = #kernel.cpu<vector_bits = 100, vector_registers = 16, l1_bytes = 1, l2_bytes = 1, l3_bytes = 1, threads = 1>} {}

// -----

// expected-error @below {{expected kernel.schedule only on a kernel}}
func.func private @f() attributes {kernel.schedule = #kernel.cpu_loops<tile = []>}

// -----

// expected-error @below {{expected a #kernel.cpu_loops, #kernel.gpu_loops, #kernel.tiled or #kernel.key_blocks for kernel.schedule}}
func.func private @k() attributes {plan.kernel, kernel.schedule = "loop"}

// -----

// expected-error-re @below {{expected one of the instructions mma.bf16, {{.*}}, fma.f32, {{.*}}, got "wgmma"}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.tiled<instruction = "wgmma", block = [8, 16, 4], tile = [4, 16]>}

// -----

// expected-error @below {{expected a block of [rows, columns, terms]}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.tiled<instruction = "fma.f32", block = [8, 16], tile = [4, 16]>}

// -----

// expected-error @below {{expected a tile's rows from 1 to 16, got 0}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.tiled<instruction = "fma.f32", block = [8, 16, 4], tile = [0, 16]>}

// -----

// expected-error @below {{10x16 is no multiple of 4x16}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.tiled<instruction = "fma.f32", block = [10, 16, 4], tile = [4, 16]>}

// -----

// expected-error @below {{expected a tile's size from 0}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.cpu_loops<tile = [-1]>}

// -----

// expected-error @below {{expected lanes to be a power of two}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.cpu_loops<tile = [8], vector_loop = 0, lanes = 12>}

// -----

// expected-error @below {{expected at most 256 lanes in one iteration}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.cpu_loops<tile = [8], vector_loop = 0, lanes = 64, unroll = 16>}

// -----

// expected-error @below {{expected threads to be a power of two from 32 to 1024, got 100}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.gpu_loops<threads = 100, variants = [#kernel.flat<width = 1>]>}

// -----

// expected-error @below {{expected a number of variants from 1}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.gpu_loops<threads = 128, variants = []>}

// -----

// expected-error @below {{failed to parse Kernel_GPULoopsAttr parameter 'variants'}}
// expected-error @below {{a thread in the group for each term at the ends}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.gpu_loops<threads = 128, variants = [#kernel.rows<width = 8, peeled = true, group_size = 4>]>}

// -----

// expected-error @below {{expected a positive i64 for kernel.estimate}}
func.func private @k(index {kernel.estimate = 0}) attributes {plan.kernel}

// -----

// expected-error @below {{expected kernel.view only on a linalg.generic}}
module attributes {kernel.view} {}

// -----

// expected-error @below {{unknown attribute "kernel.tile"}}
module attributes {kernel.tile = 4} {}

// -----

// expected-error @below {{unknown attribute "aten.wieghts"}}
module attributes {aten.wieghts = "w"} {}

// -----

// expected-error @below {{expected aten.library only on an aten.call}}
module attributes {aten.library} {}

// -----

// expected-error @below {{unknown attribute "aten.equals"}}
func.func private @f() -> (index {aten.equals = 1})

// -----

// expected-error @below {{expected plan.kernel only on a function}}
module attributes {plan.kernel} {}

// -----

// expected-error @below {{expected strings for plan.errors}}
func.func private @k() attributes {plan.kernel, plan.errors = [1]}

// -----

// expected-error @below {{unknown attribute "plan.grain"}}
func.func private @k() attributes {plan.kernel, plan.grain = 1}

// -----

func.func @order(%x: f32, %empty: tensor<4xf32>) {
  // expected-error @below {{expected a permutation of the result's dimensions for kernel.dim_order}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<4xf32>) attrs = {kernel.dim_order = array<i64: 1>} {
  ^bb0(%out: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return
}

// -----

// expected-error @+2 {{8 or 16 rows, 4 lanes and a width of at least 4, for mma}}
// expected-error @below {{failed to parse}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.gpu_loops<threads = 32, variants = [#kernel.few_rows<instruction = "mma.f16", rows = 3, columns = 8, width = 8, lanes = 4>]>}

// -----

// expected-error @below {{stages}}
func.func private @k() attributes {plan.kernel, kernel.schedule = #kernel.tiled<instruction = "mma.f16", block = [64, 64, 32], tile = [32, 32], stages = 9>}
