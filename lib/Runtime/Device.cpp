//===- Device.cpp - Where kernels run and tensors live --------------------===//

#include "Device.h"

#include "aten-aot/Artifact/Message.h"

namespace aten_aot {

void Device::failInKernel(const fb::Kernel &kernel, int32_t status) {
  const auto &errors = itemsOf(kernel.errors());
  if (status < 1 || static_cast<uint32_t>(status) > errors.size())
    fail("kernel '", textOf(kernel.name()), "' failed with status ", status);
  failInKernel(textOf(errors.Get(status - 1)));
}

void Device::failInKernel(std::string_view message) {
  if (message.starts_with("index"))
    fail<Error::Kind::Index>(message);
  fail(message);
}

void checkOptions(const fb::Program &program, const LoadOptions &options) {
  bool usesGPU = program.device() == fb::Device::CUDA && !options.simulate;
  c10::DeviceType expected = usesGPU ? c10::kCUDA : c10::kCPU;
  if (options.device && options.device->type() != expected)
    fail<Error::Kind::Value>("cannot load on device '", *options.device,
                             "': the artifact was compiled for ",
                             textOf(program.target()), ", and runs on ",
                             expected, " tensors",
                             usesGPU ? " unless it is simulated" : "");
}

std::unique_ptr<Device> openDevice(const Artifact &artifact,
                                   const LoadOptions &options) {
  if (artifact.program().device() == fb::Device::CPU)
    return openCPU(artifact);
  return options.simulate ? openSimulator(artifact)
                          : openCUDA(artifact, options);
}

} // namespace aten_aot
