//===- TypeRules.h - The shapes and dtypes of each family of operators ----===//
//
// The declarations in Operators/*.td name these rules. A rule accepts what
// eager PyTorch accepts, as far as static sizes tell. Lowerings rely on it.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_TYPERULES_TYPERULES_H
#define ATEN_AOT_DIALECT_ATEN_TYPERULES_TYPERULES_H

namespace aten_aot::aten {

class TypeChecker;

/// How an elementwise operator treats the dtype that its operands promote to.
enum class Typing {
  /// These keep the dtype, and limit what it may be. Only Any and Integral
  /// admit bool.
  Any,
  Number,
  Float,
  Integral,
  Integer,
  /// Integers and bools become the default float.
  ToFloat,
  /// Number with a rounding mode, and ToFloat without.
  Quotient,
  ToBool,
};

void checkElementwise(TypeChecker &op, Typing typing);
template <Typing typing>
void checkElementwise(TypeChecker &op) {
  checkElementwise(op, typing);
}

void checkCreation(TypeChecker &op);
void checkArange(TypeChecker &op);
void checkAssert(TypeChecker &op);

void checkAlias(TypeChecker &op);
void checkReshape(TypeChecker &op);
void checkUnsqueeze(TypeChecker &op);
void checkSqueeze(TypeChecker &op);
void checkExpand(TypeChecker &op);
void checkPermute(TypeChecker &op);
void checkTranspose(TypeChecker &op);
void checkT(TypeChecker &op);
void checkUnfold(TypeChecker &op);
void checkSplit(TypeChecker &op);
void checkSplitWithSizes(TypeChecker &op);
void checkUnbind(TypeChecker &op);
/// These four serve the view and its `_scatter` form.
void checkSlice(TypeChecker &op);
void checkSelect(TypeChecker &op);
void checkDiagonal(TypeChecker &op);
void checkStrided(TypeChecker &op);

void checkCat(TypeChecker &op);
void checkStack(TypeChecker &op);
void checkFlip(TypeChecker &op);
void checkRoll(TypeChecker &op);
void checkRepeat(TypeChecker &op);
void checkTriangle(TypeChecker &op);
void checkConstantPad(TypeChecker &op);
void checkEdgePad(TypeChecker &op);

void checkEmbedding(TypeChecker &op);
void checkGather(TypeChecker &op);
void checkIndexSelect(TypeChecker &op);
void checkIndex(TypeChecker &op);
void checkIndexPut(TypeChecker &op);
void checkScatter(TypeChecker &op);
void checkSegmentReduce(TypeChecker &op);

void checkSum(TypeChecker &op);
void checkScan(TypeChecker &op);
void checkRunningExtreme(TypeChecker &op);
void checkRunningLogSum(TypeChecker &op);
void checkMean(TypeChecker &op);
void checkLogsumexp(TypeChecker &op);
void checkMax(TypeChecker &op);
void checkAmax(TypeChecker &op);
void checkArgmax(TypeChecker &op);
void checkAny(TypeChecker &op);
void checkVariance(TypeChecker &op);

void checkSoftmax(TypeChecker &op);
void checkLayerNorm(TypeChecker &op);
void checkGroupNorm(TypeChecker &op);
void checkBatchNorm(TypeChecker &op);

void checkPool(TypeChecker &op);
void checkAdaptivePool(TypeChecker &op);
void checkResize(TypeChecker &op);
void checkGridSampler(TypeChecker &op);

void checkLinear(TypeChecker &op);
void checkIntegerMatmul(TypeChecker &op);
void checkMatmul(TypeChecker &op, int rank);
template <int rank>
void checkMatmul(TypeChecker &op) {
  checkMatmul(op, rank);
}
void checkConvolution(TypeChecker &op);
void checkAttention(TypeChecker &op);
void checkFlashAttention(TypeChecker &op);
void checkFlashAttentionBackward(TypeChecker &op);

void checkSoftmaxBackward(TypeChecker &op);
void checkLayerNormBackward(TypeChecker &op);
void checkGroupNormBackward(TypeChecker &op);
void checkBatchNormBackward(TypeChecker &op);
void checkConvolutionBackward(TypeChecker &op);
void checkPoolBackward(TypeChecker &op);
void checkAdaptivePoolBackward(TypeChecker &op, int rank);
template <int rank>
void checkAdaptivePoolBackward(TypeChecker &op) {
  checkAdaptivePoolBackward(op, rank);
}
void checkEdgePadBackward(TypeChecker &op);
void checkResizeBackward(TypeChecker &op);
void checkNllLoss(TypeChecker &op);
void checkNllLossBackward(TypeChecker &op);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_TYPERULES_TYPERULES_H
