//===- ValueFiles.h - A call's inputs and results as safetensors ----------===//

#ifndef ATEN_AOT_TOOLS_RUN_VALUEFILES_H
#define ATEN_AOT_TOOLS_RUN_VALUEFILES_H

#include "aten-aot/Runtime/Model.h"

namespace aten_aot {

/// Every tensor of the file, as a plain value where the model expects one.
Values readInputs(const std::string &path, const std::vector<ValueInfo> &inputs,
                  c10::Device device);

/// A number becomes a tensor of rank 0. What has no such form, None for one, is
/// left out.
void writeOutputs(const std::string &path, const Values &results);

} // namespace aten_aot

#endif // ATEN_AOT_TOOLS_RUN_VALUEFILES_H
