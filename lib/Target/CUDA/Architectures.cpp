//===- Architectures.cpp - The GPUs that we compile for -------------------===//

#include "Architectures.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace aten_aot::cuda;
using namespace llvm;

// Before PTX 8.1, a kernel could have only 4 KiB of parameters. sm_110 is not a
// default, since only the ptxas of CUDA 13 knows it.
static constexpr Architecture kArchitectures[] = {
    {75, 81, true},   {80, 81, true},  {86, 81, false}, {87, 81, false},
    {89, 81, false},  {90, 81, true},  {100, 86, true}, {103, 88, false},
    {110, 90, false}, {120, 87, true}, {121, 88, false}};

Expected<SmallVector<Architecture>>
aten_aot::cuda::parseArchitectures(ArrayRef<StringRef> names) {
  auto known = map_to_vector(
      kArchitectures, [](const Architecture &each) { return each.getName(); });
  for (StringRef name : names)
    if (!is_contained(known, name))
      return createStringError("unknown CUDA architecture '" + name +
                               "'; expected one of " + join(known, ", "));

  SmallVector<Architecture> chosen;
  for (const Architecture &each : kArchitectures)
    if (names.empty() ? each.isDefault : is_contained(names, each.getName()))
      chosen.push_back(each);
  return chosen;
}
