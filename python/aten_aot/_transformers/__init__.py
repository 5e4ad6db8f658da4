"""Language and speech models from transformers. It and torchao are imported only when they are needed."""

import importlib.util


def require(package: str, purpose: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ImportError(
            f"{purpose} needs {package}, which is not installed. Run: pip install 'aten-aot[transformers]'"
        )
