"""Finds aten-aot's native parts, and starts its native commands.

It stands beside aten_aot because importing that imports torch, which takes longer than most commands.
"""

import importlib.util
import os
import re
import signal
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "aten_aot"
_NOT_BUILT = "in a checkout, run scripts/setup"


def executable(name: str) -> Path:
    path = PACKAGE / "_bin" / name
    if not path.exists():
        raise RuntimeError(f"this installation has no {path}; {_NOT_BUILT}")
    return path


def compiler_environment() -> dict[str, str]:
    """Tell the compiler where NVIDIA's wheels have put ptxas and libdevice."""
    candidates = (Path(folder, "nvidia", "cu13") for folder in sys.path)
    wheels = next((folder for folder in candidates if (folder / "bin" / "ptxas").exists()), None)
    return ({"ATEN_AOT_CUDA_WHEELS": str(wheels)} if wheels else {}) | dict(os.environ)


def extension_path(torch_version: str) -> Path:
    """Return where the runtime for this PyTorch is. Its C++ ABI changes with every release."""
    release = re.split(r"[^\d.]", torch_version)[0].rstrip(".")
    return PACKAGE / f"_native-torch{release}{EXTENSION_SUFFIXES[0]}"


def require_extension(torch_version: str) -> Path:
    path = extension_path(torch_version)
    if path.exists():
        return path
    others = sorted(
        other for other in PACKAGE.glob(f"_native-torch*{EXTENSION_SUFFIXES[0]}") if other.exists()
    )
    if not others:
        raise RuntimeError(f"this installation has no runtime for this Python in {PACKAGE}; {_NOT_BUILT}")
    built_for = others[-1].name.removeprefix("_native-torch").removesuffix(EXTENSION_SUFFIXES[0])
    raise RuntimeError(
        f"aten-aot's runtime was built for PyTorch {built_for}, but this is PyTorch {torch_version}; "
        f"run `pip install torch=={built_for}`, or build aten-aot for this one with "
        "`pip install --no-build-isolation`"
    )


def _runtime_environment() -> dict[str, str]:
    """Tell the dynamic loader where this Python's LibTorch is."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise RuntimeError(f"it needs PyTorch, which is not installed for {sys.executable}")
    torch = Path(spec.origin).parent
    version = re.search(r"^__version__ = ['\"](.+)['\"]", (torch / "version.py").read_text(), re.MULTILINE)
    if version:
        require_extension(version[1])
    folders = filter(None, [str(torch / "lib"), os.environ.get("LD_LIBRARY_PATH")])
    return dict(os.environ, LD_LIBRARY_PATH=os.pathsep.join(folders))


def _become(name: str, is_runtime: bool = False) -> str:
    """Replace this process with a command, or return the message to exit with."""
    try:
        environment = _runtime_environment() if is_runtime else compiler_environment()
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(executable(name), [name, *sys.argv[1:]], environment)
    except (OSError, RuntimeError) as error:
        return f"{name}: error: {error}"


def aten_opt() -> str:
    return _become("aten-opt")


def aten_aot_compile() -> str:
    return _become("aten-aot-compile")


def aten_aot_run() -> str:
    return _become("aten-aot-run", is_runtime=True)
