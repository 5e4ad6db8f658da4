//===- Schedules.td - How a kernel's work is cut up --------*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_SCHEDULES_TD
#define ATEN_AOT_DIALECT_KERNEL_SCHEDULES_TD

include "aten-aot/Dialect/Kernel/KernelDialect.td"

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

def Kernel_TiledAttr : Kernel_Attr<"Tiled", "tiled"> {
  let summary = "The schedule of a contraction, on either target";
  let description = [{
    A task, which is a thread block on a GPU, computes `block[0]` rows by
    `block[1]` columns of the result. It takes `block[2]` terms at a time: a
    *K tile*. One thread keeps `tile[0]` rows by `tile[1]` columns of sums in
    registers: a *register tile*. A block is a whole number of those. With an
    `mma` instruction, it is a warp that keeps such a tile.

        #kernel.tiled<instruction = "fma.f32", block = [48, 128, 384],
                      tile = [6, 16], unroll = 4, prefetch_rhs = true>
        #kernel.tiled<instruction = "mma.bf16", block = [128, 256, 32],
                      tile = [64, 64], stages = 4>
  }];
  let parameters = (ins
    AttrParameter<"::mlir::StringAttr", "A row of the instruction table">:$instruction,
    Kernel_Counts<"The rows, columns and terms of a task's block">:$block,
    Kernel_Counts<"The rows and columns of a register tile">:$tile,
    Kernel_CountOr<1, "The terms in one iteration of the innermost loop">:$unroll,
    Kernel_Flag<"Consecutive tasks share their columns, rather than their rows">:$rows_first,
    Kernel_CountOr<1, "GPU: the K tiles in shared memory">:$stages,
    Kernel_Flag<"CPU: prefetch the rows of the left factor">:$prefetch_lhs,
    Kernel_Flag<"CPU: prefetch the next panel of the right factor">:$prefetch_rhs,
    Kernel_Flag<"CPU: prefetch what the other stages read and write">:$prefetch_epilogue,
    Kernel_CountOr<1, "CPU: the vectors that go through the other stages together">:$interleave,
    Kernel_CountOr<1, "CPU: the fewest tasks that are worth a thread">:$grain,
    Kernel_CountOr<1, "CPU: the parts into which the runtime may cut a task's rows, if it has threads to spare">:$parts,
    Kernel_Flag<"CPU: compute each K tile of the block's rows into a buffer first">:$stage_lhs,
    Kernel_Flag<"CPU: the same for each K tile of a panel">:$stage_rhs,
    Kernel_Flag<"AMX: run each tile's epilogue during the next tile's product">:$overlap_epilogue);
}

def Kernel_KeyBlocksAttr : Kernel_Attr<"KeyBlocks", "key_blocks"> {
  let summary = "The schedule of an attention, on either target";
  let description = [{
    Scores exist for one block of `queries` by `keys` at a time. Forward, a task
    takes one block of queries through the keys of its part. Backward, it takes each
    block of those keys through all queries. On a GPU, each warp has 16 queries.

        #kernel.key_blocks<instruction = "fma.f32", queries = 96, keys = 128>
  }];
  let parameters = (ins
    AttrParameter<"::mlir::StringAttr", "A row of the instruction table">:$instruction,
    Kernel_Count<"The queries of a block: a multiple of 16">:$queries,
    Kernel_Count<"The keys of a block: a power of two, from 16 on">:$keys);
}

def Kernel_PipelineAttr : Kernel_Attr<"Pipeline", "pipeline"> {
  let summary = "The part of a `#kernel.tiled` that is left for `pipeline-stages`";
  let parameters = (ins
    Kernel_CountOr<1, "GPU: the K tiles in shared memory">:$stages,
    Kernel_Flag<"CPU: prefetch the rows of the left factor">:$prefetch_lhs,
    Kernel_Flag<"CPU: prefetch the next panel of the right factor">:$prefetch_rhs,
    Kernel_Flag<"CPU: prefetch what the other stages read and write">:$prefetch_epilogue,
    Kernel_Flag<"AMX: run each tile's epilogue during the next tile's product">:$overlap_epilogue);
}

def Kernel_PerThreadAttr : Kernel_Attr<"PerThread", "per_thread"> {
  let summary = "In a tile's type: each thread of a GPU's block holds a part of this size";
  let description = [{
    Consecutive threads hold consecutive parts along the columns.

        tensor<64x64xf32, #kernel.per_thread<rows = 4, columns = 4>>
  }];
  let parameters = (ins Kernel_Count<"Adjacent rows">:$rows,
                        Kernel_Count<"Adjacent columns">:$columns);
}

def Kernel_PerWarpAttr : Kernel_Attr<"PerWarp", "per_warp"> {
  let summary = "In a tile's type: each warp holds a part of this size, as fragments of `mma`";
  let description = [{
    A fragment gives a thread 2 adjacent columns. If `run` is more, the columns
    are dealt out among neighbouring fragments so that a thread has that many,
    and can store them at once.

        tensor<128x256xf32, #kernel.per_warp<rows = 64, columns = 64, run = 8>>
  }];
  let parameters = (ins Kernel_Count<"Adjacent rows">:$rows,
                        Kernel_Count<"Adjacent columns">:$columns,
                        Kernel_CountOr<2, "A thread's adjacent columns: 2, 4 or 8">:$run);
}

def Kernel_SwizzledAttr : Kernel_Attr<"Swizzled", "swizzled"> {
  let summary = "The layout of a factor's tiles in shared memory, for `ldmatrix`";
  let description = [{
    The 16-byte chunks of each row in memory are permuted by an XOR, so that the
    8 rows of one `ldmatrix` lie in different banks.
  }];
  let parameters = (ins
    Kernel_Flag<"A row in memory is one term, rather than one row or column of the factor">:$transposed,
    Kernel_CountOr<2, "That of the sums, which decides the 8 rows that are read together">:$run);
}

//===----------------------------------------------------------------------===//
// Loops and reductions on a CPU
//===----------------------------------------------------------------------===//

def Kernel_CPULoopsAttr : Kernel_Attr<"CPULoops", "cpu_loops"> {
  let summary = "The schedule of loops, reductions and scatters on a CPU";
  let description = [{
    The loops run in their own order, and one of them by vectors. If that is a
    reduced loop, the kernel is a *row reduction*, and otherwise a *column
    reduction*. A task runs all of the reduced loops.

        #kernel.cpu_loops<tile = [4], vector_loop = 1, lanes = 8, unroll = 4>
  }];
  let parameters = (ins
    Kernel_Counts<"How much of each parallel loop a task covers; 0 is all of it">:$tile,
    Kernel_Maybe<"The loop that runs by vectors">:$vector_loop,
    Kernel_CountOr<1, "The elements in a vector register">:$lanes,
    Kernel_CountOr<1, "The registers that one iteration fills">:$unroll,
    Kernel_CountOr<1, "The same, for the sweeps of a row reduction that reduce nothing">:$interleave,
    Kernel_Maybe<"Reads that are contiguous along this loop are first transposed, a tile at a time">:$transpose_loop,
    Kernel_Flag<"Large results bypass the caches">:$streaming_stores,
    Kernel_Flag<"Prefetch the next row while later sweeps work from the cache">:$prefetch,
    Kernel_CountOr<0, "The fewest elements that are worth a thread">:$grain);
}

//===----------------------------------------------------------------------===//
// Loops and reductions on a GPU
//===----------------------------------------------------------------------===//

def Kernel_GPULoopsAttr : Kernel_Attr<"GPULoops", "gpu_loops"> {
  let summary = "The schedule of loops, reductions and scatters on a GPU";
  let description = [{
    Which code suits dynamic sizes is known only at run time, so the schedule
    lists variants, and the kernel runs the first whose conditions hold. A
    `width` above 1 may need dynamic sizes to be its multiples. The last variant
    must have no conditions.

        #kernel.gpu_loops<threads = 128, variants = [#kernel.flat<width = 4, steps = 2>]>
  }];
  let parameters = (ins
    Kernel_Count<"The threads of a block: a power of two from 32 to 1,024">:$threads,
    AttrParameter<"::mlir::ArrayAttr", "Each a `#kernel.flat`, `transpose`, `scatter`, `rows`, `columns`, `windows` or `few_rows`">:$variants);
}

defvar width = Kernel_Count<"The adjacent elements that a thread accesses at once">;
defvar withinRows =
    Kernel_Flag<"A vector ends with its row, rather than running on into the next">;
defvar groupSize =
    Kernel_Count<"The threads that share the terms of one result, or one vector of them">;

def Kernel_FlatAttr : Kernel_Attr<"Flat", "flat"> {
  let summary = "A GPU variant: elementwise, with the loops flattened";
  let parameters = (ins
    width:$width, withinRows:$within_rows,
    Kernel_CountOr<1, "The vectors that a thread loads before it computes any">:$steps,
    Kernel_Maybe<"If given, this many threads share each row, so that a thread stays in one">:$row_threads);
}

def Kernel_TransposeAttr : Kernel_Attr<"Transpose", "transpose"> {
  let summary = "A GPU variant: elementwise, with 32x32 tiles through shared memory";
  let parameters = (ins
    Kernel_Count<"Operands that are contiguous along this loop are staged">:$loop,
    width:$width,
    Kernel_Count<"The width for the staged operands">:$staged_width);
}

def Kernel_ScatterAttr : Kernel_Attr<"Scatter", "scatter"> {
  let summary = "A GPU variant: a scatter, with one thread as each element's owner";
  let parameters = (ins
    width:$width, withinRows:$within_rows,
    Kernel_Count<"The threads that divide the destinations of one vector among them">:$owners);
}

def Kernel_RowsAttr : Kernel_Attr<"Rows", "rows"> {
  let summary = "A GPU variant: a reduction, with vectors along the terms";
  let parameters = (ins
    width:$width, withinRows:$within_rows,
    Kernel_Flag<"Vectors start at each row's first aligned element, and its ends are taken term by term">:$peeled,
    groupSize:$group_size,
    Kernel_Maybe<"A condition: rows have at most this many terms">:$max_terms);
}

def Kernel_ColumnsAttr : Kernel_Attr<"Columns", "columns"> {
  let summary = "A GPU variant: a reduction, with vectors along the results";
  let parameters = (ins width:$width, withinRows:$within_rows, groupSize:$group_size);
}

def Kernel_WindowsAttr : Kernel_Attr<"Windows", "windows"> {
  let summary = "A GPU variant: a short reduction, with all terms in one thread";
  let parameters = (ins width:$width, withinRows:$within_rows);
}

def Kernel_FewRowsAttr : Kernel_Attr<"FewRows", "few_rows"> {
  let summary = "A GPU variant: products of a few rows, which read each weight once";
  let description = [{
    A block computes `rows` by `columns` results of each product, and its warps
    share out the terms. Weights go from memory straight into registers. Before
    the products, the block computes the statistics of its rows, such as a
    norm's. After them it runs the other stages, such as a gate.

        #kernel.few_rows<instruction = "fma.f32", rows = 1, columns = 4, width = 8, lanes = 32>
  }];
  let parameters = (ins
    AttrParameter<"::mlir::StringAttr", "A row of the instruction table">:$instruction,
    Kernel_Count<"The rows of a block: 8 or 16 for `mma`">:$rows,
    Kernel_Count<"The columns of a block">:$columns,
    width:$width,
    Kernel_Count<"The threads of a warp that share a column: 4 for `mma`">:$lanes,
    Kernel_CountOr<1, "The vectors of each column that a thread loads before it computes any">:$steps);
}

#endif // ATEN_AOT_DIALECT_KERNEL_SCHEDULES_TD
