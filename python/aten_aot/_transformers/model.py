"""A compiled model that generates."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch

from aten_aot._compiled import CompiledModel
from aten_aot._state_dicts import UnmatchedNames
from aten_aot._transformers import bundle, require


class LanguageModel(CompiledModel):
    """What `aten_aot.from_pretrained` returns, and `aten_aot.load` for its artifacts."""

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """Take the arguments of transformers' `generate`, and give its results.

        Each call has a cache of its own, so it leaves this instance's state as it is.
        """
        require("transformers", "generate")
        from aten_aot._transformers import generation

        device = torch.device(self._model.device())
        conversation = generation.Conversation(self.new_instance(), self._description, device)
        return generation.generate(self._skeleton, conversation, *args, **kwargs)

    def run(self, entry_point: str, /, *args: Any, **kwargs: Any) -> Any:
        """Run the entry point of this name. Tokens and positions are checked before the cache changes."""
        self._check(kwargs.get("input_ids"), kwargs.get("position_ids"))
        return super().run(entry_point, *args, **kwargs)

    def new_instance(self) -> "LanguageModel":
        other = super().new_instance()
        vars(other).update({name: vars(self)[name] for name in _SHARED if name in vars(self)})
        return other

    def load_weights(
        self,
        weights: Mapping[str, Any] | str | os.PathLike[str],
        *,
        prefix: str = "model.",
        strict: bool = True,
    ) -> UnmatchedNames:
        """As for any compiled model. By default, the names are those of transformers' model."""
        return super().load_weights(weights, prefix=prefix, strict=strict)

    @property
    def max_length(self) -> int:
        """The tokens that the cache has room for, in each conversation."""
        return self._description.max_length

    @property
    def config(self) -> Any:
        return self._skeleton.config

    @property
    def generation_config(self) -> Any:
        """The defaults of `generate`, which may be changed, and are saved with the model."""
        return self._skeleton.generation_config

    @cached_property
    def processor(self) -> Any:
        """What turns text or audio into the model's inputs. It is None if the model came without one."""
        require("transformers", "a tokenizer")
        import transformers

        if self._description.preprocessor_class is None:
            return None
        with bundle.unpacked(self._model.attachment) as folder:
            return getattr(transformers, self._description.preprocessor_class).from_pretrained(
                folder, trust_remote_code=False
            )

    @property
    def tokenizer(self) -> Any:
        return getattr(self.processor, "tokenizer", self.processor)

    @cached_property
    def _description(self) -> bundle.Description:
        return bundle.describe(self._model.attachment)

    @cached_property
    def _skeleton(self) -> Any:
        require("transformers", "generate")
        from aten_aot._transformers import generation

        with bundle.unpacked(self._model.attachment) as folder:
            return generation.build_skeleton(self._description.model_class, folder)

    def _new_attachment(self) -> bytes | None:
        if not {"_skeleton", "processor"} & vars(self).keys():
            return None
        return bundle.pack(
            self._description, filter(None, (self.config, self.generation_config, self.processor))
        )

    def _check(self, tokens: Any, positions: Any) -> None:
        """What is no tensor of integers is left to the runtime, which names it."""
        room, vocabulary = self._description.max_length, self._description.vocabulary
        if _holds_integers(tokens):
            for token in _extremes(tokens):
                if not 0 <= token < vocabulary:
                    raise IndexError(
                        f"the token {token} is out of range: the vocabulary has the tokens 0 to "
                        f"{vocabulary - 1}. Use this model's own tokenizer"
                    )
        needed = tokens.shape[-1] if _holds_integers(tokens) and tokens.dim() else 0
        if _holds_integers(positions):
            if positions.dim() and positions[..., -1].min() < 0:
                raise ValueError("a row's last position is negative, which marks padding. Pad on the left")
            needed = max(needed, _extremes(positions)[1] + 1)
        if needed > room:
            advice = (
                "The model has no more positions, so shorten the input"
                if self._description.is_model_limit
                else "Compile with a larger max_length, shorten the input"
            )
            raise ValueError(
                f"the conversation needs {needed} tokens, and the cache holds max_length={room}. "
                f"{advice} or ask for fewer new tokens"
            )


# An instance that made these again would only take time.
_SHARED = ("_description", "_skeleton", "processor")


def _holds_integers(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.int64 and value.numel() > 0


def _extremes(tensor: torch.Tensor) -> tuple[int, int]:
    values = tensor.flatten().tolist()
    return min(values), max(values)
