//===- TileOps.td - The loops over a kernel's tiles --------*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_TILEOPS_TD
#define ATEN_AOT_DIALECT_KERNEL_TILEOPS_TD

include "aten-aot/Dialect/Kernel/Schedules.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Tile : StaticShapeTensorOf<[AnyFloat, AnyInteger]>;
def Kernel_Buffer : StaticShapeMemRefOf<[AnyFloat, AnyInteger, Index]>;
def Kernel_RowOffsets
    : Type<And<[StaticShapeMemRefOf<[Index]>.predicate, HasAnyRankOfPred<[2]>]>,
           "indirection buffer", "::mlir::MemRefType">;
def Kernel_Positive : ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<65536>]>;

def Kernel_Side : I32EnumAttr<"Side", "a factor of a contraction", [
    I32EnumAttrCase<"Lhs", 0, "lhs">, I32EnumAttrCase<"Rhs", 1, "rhs">]> {
  let cppNamespace = "::aten_aot::kernel";
}

//===----------------------------------------------------------------------===//
// Tasks
//===----------------------------------------------------------------------===//

def Kernel_GridOp : Kernel_Op<"grid", [
    AttrSizedOperandSegments, NoTerminator, SingleBlock]> {
  let summary = "Run a body once for each task of a kernel";
  let description = [{
    A task is a unit of work for one thread of a CPU, or one thread block of a
    GPU. The body takes its coordinates, of which the last runs fastest, and
    writes the kernel's results. Beside the ops of this dialect, it may hold
    arithmetic on indices, `scf.if` without results, and `scf.for` from 0 in
    steps of 1.

    `grain` is the fewest tasks that are worth a CPU's thread, and `threads` is
    the size of a GPU's block. `pipeline` is what the schedule asks of
    `pipeline-stages`, which removes it.
  }];
  let arguments = (ins
    Variadic<Index>:$sizes, Optional<Index>:$grain,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<1024>]>>:$threads,
    OptionalAttr<Kernel_PipelineAttr>:$pipeline);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    ` ` `[` $sizes `]` (`grain` $grain^)? (`threads` $threads^)?
    (`pipeline` $pipeline^)? $region attr-dict
  }];
  let hasVerifier = 1;
}

def Kernel_ShareOp : Kernel_Op<"share", [HasParent<"GridOp">]> {
  let summary = "CPU: the part of a task that this thread runs";
  let description = [{
    The runtime counts each task as `parts` of them, and hands out adjacent ones
    together unless it has threads to spare. This deals `units` evenly to the
    parts, and gives the range of those that were handed out. If that is empty,
    the rest of the task is skipped.
  }];
  let arguments = (ins Index:$units,
                       ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>:$parts);
  let results = (outs Index:$begin, Index:$end);
  let assemblyFormat = "$units `in` $parts `parts` attr-dict";
}

def Kernel_BoundOp : Kernel_Op<"bound", [Pure]> {
  let summary = "An index that is known to lie in [0, limit)";
  let description = [{
    The lowering keeps the range and forgets how the index was computed, which
    keeps the expressions that use it small.
  }];
  let arguments = (ins Index:$value, Index:$limit);
  let results = (outs Index:$result);
  let assemblyFormat = "$value `below` $limit attr-dict";
}

def Kernel_LoopsOp : Kernel_Op<"loops", [SameVariadicOperandSize]> {
  let summary = "CPU: run all stages on one tile of the parallel loops";
  let arguments = (ins Variadic<Index>:$offsets, Variadic<Index>:$sizes,
                       Kernel_CPULoopsAttr:$schedule);
  let assemblyFormat = [{
    `at` ` ` `[` $offsets `]` `sizes` ` ` `[` $sizes `]` `by` $schedule attr-dict
  }];
}

def Kernel_AttendOp : Kernel_Op<"attend", [HasParent<"GridOp">]> {
  let summary = "Run one task of the kernel's attention, and the stages after it";
  let description = [{
    It is alone in a grid of batches, parts and blocks of queries. The backward
    pass has one such block.
  }];
  let arguments = (ins Kernel_KeyBlocksAttr:$schedule);
  let assemblyFormat = "`by` $schedule attr-dict";
}

def Kernel_DistributeOp : Kernel_Op<"distribute", [HasParent<"GridOp">]> {
  let summary = "GPU: run all stages on one block's share of the elements";
  let description = [{
    It is alone in a grid of one dimension. The variant that applies decides
    what a task is. If it has more tasks than the grid has blocks, each block
    takes several.
  }];
  let arguments = (ins Kernel_GPULoopsAttr:$schedule);
  let assemblyFormat = "`by` $schedule attr-dict";
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def Kernel_AllocOp : Kernel_Op<"alloc"> {
  let summary = "A task's own memory: on a CPU's stack, or a GPU's shared memory";
  let arguments = (ins OptionalAttr<Kernel_SwizzledAttr>:$layout);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`swizzled` `` $layout^)? attr-dict `:` type($result)";
}

def Kernel_StoreOp : Kernel_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Write a tile into a buffer";
  let description = [{
    The tile spans the last dimensions of the buffer. With `add_if`, it is added
    to what is there if the condition holds.

    On a CPU, a tile of a factor is *staged*: computed once for the products that
    read it, and laid out as their instruction takes it. A right one includes the
    contraction's scale.
  }];
  let arguments = (ins Kernel_Tile:$tile,
                       Arg<Kernel_Buffer, "", [MemRead, MemWrite]>:$buffer,
                       Variadic<Index>:$offsets, Optional<I1>:$add_if);
  let assemblyFormat = [{
    $tile `,` $buffer `[` $offsets `]` (`add_if` $add_if^)? attr-dict `:`
    type($tile) `,` type($buffer)
  }];
  let hasVerifier = 1;
}

def Kernel_CopyOp : Kernel_Op<"copy"> {
  let summary = "GPU: start to copy a tile of a factor into a buffer";
  let description = [{
    The elements bypass the registers, so the factor must be a plain read, in
    aligned runs of 16 bytes. A thread's share has arrived once it has committed
    the copy and waited for it. The other threads see it after a barrier.
  }];
  let arguments = (ins Kernel_Tile:$tile,
                       Arg<Kernel_Buffer, "", [MemWrite]>:$buffer,
                       Variadic<Index>:$offsets);
  let assemblyFormat = [{
    $tile `,` $buffer `[` $offsets `]` attr-dict `:` type($tile) `,` type($buffer)
  }];
  let hasVerifier = 1;
}

def Kernel_CommitOp : Kernel_Op<"commit"> {
  let summary = "GPU: make a group of the copies that have started since the last";
  let assemblyFormat = "attr-dict";
}

def Kernel_WaitOp : Kernel_Op<"wait"> {
  let summary = "GPU: wait for all but the newest `pending` groups of copies";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<8>]>:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Kernel_LoadOp : Kernel_Op<"load"> {
  let summary = "A tile of a buffer, or an entry of an indirection buffer";
  let description = [{
    A tile is read where it is used, so the buffer must not change in between.
  }];
  let arguments = (ins Arg<Kernel_Buffer, "", [MemRead]>:$buffer,
                       Variadic<Index>:$offsets);
  let results = (outs AnyTypeOf<[Kernel_Tile, Index]>:$result);
  let assemblyFormat = [{
    $buffer `[` $offsets `]` attr-dict `:` type($buffer) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "GPU: wait for all threads of the block, and see their stores";
  let assemblyFormat = "attr-dict";
}

def Kernel_PrefetchOp : Kernel_Op<"prefetch"> {
  let summary = "CPU: ask for elements of a kernel's argument or result";
  let description = [{
    The offset counts elements from the start of the tensor's storage. It may
    lie outside.
  }];
  let arguments = (ins AnyRankedTensor:$tensor, Index:$offset,
                       Kernel_Positive:$count);
  let assemblyFormat =
      "$tensor `[` $offset `]` `count` $count attr-dict `:` type($tensor)";
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

def Kernel_IndexRowsOp : Kernel_Op<"index_rows"> {
  let summary = "CPU: fill an indirection buffer for rows of the left factor";
  let description = [{
    The buffer has an offset into the factor's tensor for each tap of a
    convolution and each row. A row that lies in the padding gets the offset of
    some zeros. So one register tile serves strides, dilation and padding, and
    the image is never unfolded. Rows past the last repeat it.
  }];
  let arguments = (ins Index:$batch, Index:$row, Index:$count);
  let results = (outs Res<Kernel_RowOffsets, "", [MemAlloc, MemWrite]>:$result);
  let assemblyFormat = [{
    `at` ` ` `[` $batch `,` $row `]` `count` $count attr-dict `:` type($result)
  }];
}

def Kernel_AnyRowOp : Kernel_Op<"any_row", [NoMemoryEffect]> {
  let summary = "CPU: whether the contraction's mask keeps any of some rows";
  let arguments = (ins Index:$batch, Index:$row, Index:$count);
  let results = (outs I1:$result);
  let assemblyFormat = "`at` ` ` `[` $batch `,` $row `]` `count` $count attr-dict";
}

def Kernel_FactorOp : Kernel_Op<"factor", [
    AttrSizedOperandSegments, NoMemoryEffect]> {
  let summary = "A tile of one factor of the kernel's contraction";
  let description = [{
    Terms have two coordinates: `inner` runs along the innermost reduced loop,
    and `outer` over all the others. A left tile is rows x outer x inner, and a
    right one columns x outer x inner. `terms` says how much of the two exists;
    the rest counts as zero. The elements have the type that the instruction
    takes.

    A GPU has all terms in `inner`. It loads the tile into the registers of a
    block, unless a `kernel.copy` takes it. A CPU reads it in place, where a
    product uses it, or `through` a buffer that is given with the number of the
    tile's first line in it. That is an indirection buffer, or one in which the
    tile has been staged.
  }];
  let arguments = (ins Kernel_Side:$side, Index:$batch, Index:$row,
                       Index:$column, Index:$outer, Index:$inner,
                       Index:$outer_count, Index:$inner_count,
                       Optional<Kernel_Buffer>:$buffer,
                       Optional<Index>:$first_line);
  let results = (outs Kernel_Tile:$result);
  let assemblyFormat = [{
    $side `at` ` ` `[` $batch `,` $row `,` $column `,` $outer `,` $inner `]`
    `terms` ` ` `[` $outer_count `,` $inner_count `]`
    (`through` $buffer^ `[` $first_line `]` `:` type($buffer))?
    attr-dict `->` type($result)
  }];
  let extraClassDeclaration = [{
    bool isStaged() {
      return getBuffer() && !getBuffer().getType().getElementType().isIndex();
    }
    /// The indirection buffer, or null.
    mlir::Value getRowOffsets() {
      return isStaged() ? nullptr : mlir::Value(getBuffer());
    }
  }];
  let hasVerifier = 1;
}

def Kernel_ZerosOp : Kernel_Op<"zeros", [Pure]> {
  let summary = "GPU: a tile of sums before any term";
  let results = (outs Kernel_Tile:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Kernel_ProductOp : Kernel_Op<"product", [
    AttrSizedOperandSegments, MemoryEffects<[MemRead]>, RecursiveMemoryEffects,
    NoTerminator, SingleBlock]> {
  let summary = "Multiply two tiles with one row of the instruction table";
  let description = [{
    The result is rows x columns, and includes `addend` if there is one. On a
    GPU, its type says how it is spread over the threads or the warps. An `mma`
    is always unrolled whole, so its `unroll` is 1.

    On a CPU, the product may prefetch the right tile that comes `next`. The
    products of one panel share that work: this is number `share` of `shares`,
    and asks for `lines` cache lines in each iteration.

    The vector units idle during a product on AMX's tiles, so it may have other
    work for the `meanwhile`. That region runs once in each iteration, and takes
    the iteration's number and their count.
  }];
  let arguments = (ins Kernel_Tile:$lhs, Kernel_Tile:$rhs,
                       Optional<Kernel_Tile>:$addend,
                       Optional<Kernel_Tile>:$next, Optional<Index>:$share,
                       Optional<Index>:$shares, StrAttr:$instruction,
                       ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>:$unroll,
                       OptionalAttr<Kernel_Positive>:$lines);
  let regions = (region MaxSizedRegion<1>:$meanwhile);
  let results = (outs Kernel_Tile:$result);
  let assemblyFormat = [{
    $instruction $lhs `,` $rhs `unroll` $unroll
    (`plus` `(` $addend^ `:` type($addend) `)`)?
    (`prefetch` `(` $next^ `:` type($next) `,` $share `of` $shares `)`)?
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
    (`meanwhile` $meanwhile^)?
  }];
  let hasVerifier = 1;
}

def Kernel_EpilogueOp : Kernel_Op<"epilogue"> {
  let summary = "Run the stages after the contraction on a tile of its sums";
  let description = [{
    Stores the kernel's results for `rows` by `columns` of the tile. On a CPU,
    `interleave` vectors go through the stages together.
  }];
  let arguments = (ins Kernel_Tile:$sums, Index:$batch, Index:$row,
                       Index:$column, Index:$rows, Index:$columns,
                       DefaultValuedAttr<Kernel_Positive, "1">:$interleave);
  let assemblyFormat = [{
    $sums `at` ` ` `[` $batch `,` $row `,` $column `]`
    `sizes` ` ` `[` $rows `,` $columns `]` attr-dict `:` type($sums)
  }];
  let hasVerifier = 1;
}

#endif // ATEN_AOT_DIALECT_KERNEL_TILEOPS_TD
