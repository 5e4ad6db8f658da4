"""Small seeded models. Their weights are large, so that each token depends on those before it."""

import tokenizers
import torch
import transformers as hf

VOCABULARY = 96
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = {
    **TOKENS,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "initializer_range": 0.3,
}
SEQUENCES = {
    **TOKENS,
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 4),
    **dict.fromkeys(("d_model", "encoder_ffn_dim", "decoder_ffn_dim"), 32),
    "encoder_layers": 2,
    "decoder_layers": 1,
    "decoder_start_token_id": 1,
    "init_std": 0.5,
}
MODELS = {
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**DECODER, tie_word_embeddings=True)),
    "qwen3": lambda: hf.Qwen3ForCausalLM(hf.Qwen3Config(**DECODER)),
    "gemma3": lambda: hf.Gemma3ForCausalLM(
        hf.Gemma3TextConfig(
            **DECODER,
            sliding_window=8,
            layer_types=["sliding_attention", "full_attention"],
            tie_word_embeddings=False,
        )
    ),
    "experts": lambda: hf.MixtralForCausalLM(hf.MixtralConfig(**DECODER, num_local_experts=4)),
    "gpt2": lambda: hf.GPT2LMHeadModel(
        hf.GPT2Config(**TOKENS, n_embd=64, n_layer=2, n_head=4, n_positions=160, initializer_range=0.3)
    ),
    "t5": lambda: hf.T5ForConditionalGeneration(
        hf.T5Config(
            **TOKENS, d_model=32, d_kv=8, d_ff=32, num_layers=1, num_heads=4, decoder_start_token_id=0
        )
    ),
    "bart": lambda: hf.BartForConditionalGeneration(hf.BartConfig(**SEQUENCES)),
    "whisper": lambda: hf.WhisperForConditionalGeneration(
        hf.WhisperConfig(
            **SEQUENCES,
            num_mel_bins=8,
            max_source_positions=150,
            max_target_positions=40,
            begin_suppress_tokens=None,
        )
    ),
}


def seeded(name):
    torch.manual_seed(0)
    return MODELS[name]().eval()


def save_with_tokenizer(model, folder):
    """Its tokens are the printable characters, after three special ones."""
    characters = ["<pad>", "<s>", "</s>", *map(chr, range(32, 32 + VOCABULARY - 3))]
    letters = tokenizers.Tokenizer(tokenizers.models.BPE({c: n for n, c in enumerate(characters)}, []))
    letters.decoder = tokenizers.decoders.Fuse()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=letters,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        chat_template="{% for each in messages %}<s>{{ each.role }}: {{ each.content }}{% endfor %}!",
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer
