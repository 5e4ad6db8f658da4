//===- Device.cpp - Where kernels run and tensors live --------------------===//

#include "Runtime/Device/Device.h"

#include "aten-aot/Artifact/Message.h"

namespace aten_aot {

void Device::failInKernel(const fb::Kernel &kernel, int32_t status) {
  const auto &errors = itemsOf(kernel.errors());
  if (status < 1 || static_cast<uint32_t>(status) > errors.size())
    fail("kernel '", textOf(kernel.name()), "' failed with status ", status);
  uint32_t error = status - 1;
  std::string_view message = textOf(errors.Get(error));
  const auto &kinds = itemsOf(kernel.error_kinds());
  if (error < kinds.size() && kinds.Get(error) == fb::ErrorKind::Index)
    fail<Error::Kind::Index>(message);
  fail(message);
}

} // namespace aten_aot
