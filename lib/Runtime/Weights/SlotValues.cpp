//===- SlotValues.cpp - What the Weight and State slots hold --------------===//

#include "Runtime/Weights/SlotValues.h"

#include "Runtime/Device/Tensors.h"
#include "Runtime/Device/Zeros.h"
#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/StoredForms.h"
#include "aten-aot/Artifact/Writer.h"

namespace aten_aot {
namespace {

struct MappedBlob {
  std::shared_ptr<const Artifact> artifact;
  uint32_t index;
};

void releaseMappedBlob(void *context) {
  std::unique_ptr<MappedBlob> blob(static_cast<MappedBlob *>(context));
  blob->artifact->releaseBlob(blob->index);
}

at::Tensor mapSlot(const std::shared_ptr<const Artifact> &artifact,
                   const fb::Slot &slot) {
  if (slot.zeros())
    return mapZeros(toScalarType(slot.dtype()), sizesOf(slot));
  std::span<const std::byte> bytes = artifact->blob(slot.blob());
  c10::DataPtr data(const_cast<std::byte *>(bytes.data()),
                    new MappedBlob{artifact, slot.blob()}, releaseMappedBlob,
                    c10::kCPU);
  bool isPacked =
      contiguousBytes(slot.dtype(), sizesOf(slot)) != std::ssize(bytes) ||
      (slot.range() && rangeOf(slot).isPacked());
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), bytes.size(),
                   std::move(data)),
      c10::DispatchKeySet(c10::DispatchKey::CPU),
      c10::scalarTypeToTypeMeta(isPacked ? c10::kByte
                                         : toScalarType(slot.dtype())));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(
      isPacked ? std::vector<int64_t>{std::ssize(bytes)} : sizesOf(slot));
  return tensor;
}

} // namespace

at::Tensor SlotValues::operator[](uint32_t slot) const {
  auto found = replaced.find(slot);
  return found == replaced.end()
             ? mapSlot(file, *file->program().slots()->Get(slot))
             : found->second;
}

SlotValues SlotValues::with(TensorsBySlot replacements) const {
  SlotValues result(file);
  result.replaced = std::move(replacements);
  // This adds only the slots that it lacks.
  result.replaced.insert(replaced.begin(), replaced.end());
  return result;
}

void SlotValues::save(const std::string &path,
                      const std::optional<std::string> &attachment) const {
  if (replaced.empty() && !attachment)
    return file->save(path);

  // Releasing undoes what an operator may have written, and afterwards keeps
  // the blobs from staying resident.
  auto releaseBlobs = [&] {
    for (uint32_t index = 0; index < file->blobCount(); ++index)
      file->releaseBlob(index);
  };
  std::vector<std::span<const std::byte>> blobs(file->blobCount());
  for (uint32_t index = 0; index < blobs.size(); ++index)
    blobs[index] = file->blob(index);
  // The programs for other CPUs find their weights in the same blobs.
  for (const auto &[slot, tensor] : replaced)
    blobs[file->program().slots()->Get(slot)->blob()] = {
        static_cast<const std::byte *>(tensor.const_data_ptr()),
        tensor.nbytes()};
  fb::ProgramT program;
  file->root().UnPackTo(&program);
  if (attachment)
    program.attachment.assign(attachment->begin(), attachment->end());
  releaseBlobs();
  omitZeros(program, blobs);
  writeArtifact(path, program, blobs);
  releaseBlobs();
}

} // namespace aten_aot
