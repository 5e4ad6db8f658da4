//===- Indexing.td - Operators that read or write where tensors say -------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class Indexing<string name, string rule, list<string> overloads>
    : ATen_Operator<name, rule,
                    !foreach(overload, overloads, overload # " -> Tensor")>;

def EmbeddingOp : Indexing<"embedding", "checkEmbedding", [
  "(Tensor weight, Tensor indices, SymInt padding_idx=-1, "
  # "bool scale_grad_by_freq=False, bool sparse=False)"]>;
def GatherOp : Indexing<"gather", "checkGather", [
  "(Tensor self, int dim, Tensor index, *, bool sparse_grad=False)"]>;
def IndexSelectOp : Indexing<"index_select", "checkIndexSelect", [
  "(Tensor self, int dim, Tensor index)"]>;

class Subscript<string name> : Indexing<name, "checkIndex", [
  ".Tensor(Tensor self, Tensor?[] indices)"]>;
def IndexOp : Subscript<"index">;
def UnsafeIndexOp : Subscript<"_unsafe_index">;

class Assignment<string name> : Indexing<name, "checkIndexPut", [
  "(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False)"]>;
def IndexPutOp : Assignment<"index_put">;
def UnsafeIndexPutOp : Assignment<"_unsafe_index_put">;

def ScatterOp : Indexing<"scatter", "checkScatter", [
  ".src(Tensor self, int dim, Tensor index, Tensor src)",
  ".value(Tensor self, int dim, Tensor index, Scalar value)",
  ".reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce)",
  ".value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, "
  # "str reduce)"]>;
def ScatterAddOp : Indexing<"scatter_add", "checkScatter", [
  "(Tensor self, int dim, Tensor index, Tensor src)"]>;
def ScatterReduceOp : Indexing<"scatter_reduce", "checkScatter", [
  ".two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, "
  # "bool include_self=True)"]>;
def SegmentReduceOp : Indexing<"segment_reduce", "checkSegmentReduce", [
  "(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? indices=None, "
  # "Tensor? offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None)"]>;
