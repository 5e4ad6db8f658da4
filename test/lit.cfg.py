"""Configuration for lit, which runs the `.mlir` and `.test` files under this folder.

lit -sv test/Conversion                     # against build/release
lit -sv test --param build=build/sanitize
"""

import os
import platform
from pathlib import Path

import lit.formats

source = Path(__file__).resolve().parent
build = source.parent / lit_config.params.get("build", "build/release")
llvm = Path(os.environ.get("ATEN_AOT_LLVM_ROOT", "/usr/lib/llvm-22"))

config.name = "aten-aot"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "fixtures", "python"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test" / "lit")

folders = [build / "bin", llvm / "bin", config.environment["PATH"]]
config.environment["PATH"] = os.pathsep.join(map(str, folders))
# An instrumented tool and the packaged LLVM would disagree on which bytes of an allocator are poisoned.
config.environment.setdefault("ASAN_OPTIONS", "allow_user_poisoning=0")
config.environment["OMP_WAIT_POLICY"] = "passive"
config.environment["ATEN_AOT_VERIFY"] = "1"
for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.substitutions.append(("%python", str(source.parent / ".venv" / "bin" / "python")))
config.available_features.add(f"host-{platform.machine()}")
