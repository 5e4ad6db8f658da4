"""The files in examples/ do what they say."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import torch.nn.functional as F
import transformers

import aten_aot

EXAMPLES = Path(__file__).parents[3] / "examples"
SIZES = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 2}


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs an example on a random model whose tokens are letters. Returns what it printed."""

    def run(name, model, *arguments):
        letters = {letter: number for number, letter in enumerate("_?abcdefghijklmnopqrstuvwxyz")}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, [], unk_token="?"))
        folder = tmp_path / "model"
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="_").save_pretrained(
            folder
        )
        model.save_pretrained(folder)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, "--model", str(folder), *arguments])
        assert runpy.run_path(str(EXAMPLES / name))["main"]() == 0
        return capsys.readouterr().out

    return run


def test_sentences_of_any_number_and_length_are_embedded(run_example):
    model = transformers.BertModel(
        transformers.BertConfig(vocab_size=28, max_position_embeddings=40, **SIZES)
    )
    printed = run_example("embed_sentences.py", model, "--query", "a", "cats", "a", "long" * 20)
    assert "fallbacks: 0" in printed
    assert re.findall(r"Embedded +(\d+ x \d+)", printed) == ["1 x 1", "3 x 40"]
    assert "1.00  a\n" in printed  # padding changes nothing


def test_prompts_are_continued_in_python_and_in_cpp(run_example):
    # Large weights make each token depend on those before it.
    sizes = {"vocab_size": 28, "num_key_value_heads": 2, "eos_token_id": None, **SIZES}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(initializer_range=0.3, **sizes)).eval()
    printed = run_example("generate_text.py", model, "--tokens", "12", "--cache-length", "20", "a", "cab")
    tokens = model.generate(torch.tensor([[4, 2, 3]]), max_new_tokens=12)[0, 3:].tolist()
    assert len(set(tokens)) > 4
    letters = "".join("_?abcdefghijklmnopqrstuvwxyz"[token] for token in tokens if token)
    assert f"[cab]{letters}" in printed.replace(" ", "")

    program = (Path(aten_aot.__file__).parent / "_bin" / "aten-aot-run").resolve().with_name("generate")
    done = subprocess.run([program, "generator.aot", "12", "4", "2", "3"], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (list(map(str, tokens)), "")


def test_demo_without_a_network_says_so_and_writes_both_artifacts(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, EXAMPLES / "classify_photo.py", "--output", tmp_path]
    result = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "seeded weights" in result.stdout
    assert re.search(r"[1-9]\d* kernels, \d+ fallbacks", result.stdout)
    assert sorted(path.name for path in tmp_path.glob("*.aot")) == ["resnet18-sm_90.aot", "resnet18.aot"]


def test_handwritten_model_is_one_kernel_and_needs_nothing_on_path(tmp_path):
    compiler = Path(sys.executable).with_name("aten-aot-compile")
    subprocess.run([compiler, EXAMPLES / "rms_norm.mlir", "-o", tmp_path / "m.aot"], env={}, check=True)
    compiled = aten_aot.load(tmp_path / "m.aot")
    x, weight = torch.randn(64, 512), torch.randn(512)
    torch.testing.assert_close(compiled(x, weight), F.rms_norm(x, (512,), weight, 1e-6))
    assert compiled.report().kernel_count == 1
