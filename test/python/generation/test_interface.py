"""One chat model, from its folder to its text, and what is refused on the way."""

import copy
import os
import pickle
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
import torch
import transformers

import aten_aot
from aten_aot._cli import main
from aten_aot._transformers.loading import load_preprocessor
from support import assert_matches

from .models import DECODER, TOKENS, VOCABULARY, save_with_tokenizer, seeded

LENGTH = 160
FIXTURES = sorted((Path(__file__).parents[2] / "fixtures").glob("v*/generation"))


@pytest.fixture(scope="module")
def model():
    return seeded("llama")


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    save_with_tokenizer(model, folder)
    return folder


@pytest.fixture(scope="module")
def artifact(folder):
    path = folder / "chat.aot"
    assert main(["from-pretrained", str(folder), "-o", str(path), f"--max-length={LENGTH}", "--batch=2"]) == 0
    return path


@pytest.fixture
def llm(artifact):
    return aten_aot.load(artifact)


def test_the_command_streams_the_answer_to_a_chat(model, artifact, llm, capsys):
    assert main(["generate", str(artifact), "Hi", "--chat", "--max-new-tokens", "20"]) == 0
    tokens = llm.tokenizer("<s>user: Hi!", return_tensors="pt").input_ids
    answer = model.generate(tokens, max_new_tokens=20)[0, tokens.shape[1] :]
    assert capsys.readouterr().out == llm.tokenizer.decode(answer, skip_special_tokens=True) + "\n"


def test_the_file_holds_no_cache_and_nothing_of_the_machine(artifact, folder, llm):
    memory = llm.report().memory
    with zipfile.ZipFile(BytesIO(llm._model.attachment)) as bundle:
        contents = [artifact.read_bytes(), *map(bundle.read, bundle.namelist())]
    assert not any(os.fsencode(folder.name) in content for content in contents)
    assert memory.state == {"float32": 2 * 2 * 2 * 2 * LENGTH * 16 * 4}


@torch.no_grad()
def test_conversations_of_different_lengths_go_on_in_one_batch(model, llm):
    tokens = torch.randint(3, VOCABULARY, (2, 12))
    chat = llm.new_instance()

    def step(entry_point, *positions):
        positions = torch.tensor(positions)
        logits = chat.run(
            entry_point, input_ids=tokens.gather(1, positions.clamp(min=0)), position_ids=positions
        )
        expected = model(tokens).logits[torch.arange(2), positions[:, -1]]
        assert_matches(logits["logits"], expected, normwise=True)

    step("prefill", [0, 1, 2, 3, 4], [-1, -1, -1, 0, 1])
    step("decode", [5], [2])
    step("prefill", [-1, 6, 7], [3, 4, 5])
    step("prefill", [8], [6])
    step("decode", [9], [7])


def test_a_copy_generates_and_a_swap_takes_the_models_names(model, llm):
    other = copy.deepcopy(model)
    for weight in other.parameters():
        weight.data = weight.data.roll(1, -1)
    twin = pickle.loads(pickle.dumps(llm))
    llm.load_weights(other.state_dict())
    tokens = torch.tensor([[5, 6, 7]])
    for ours, theirs in (llm, other), (twin, model):
        assert torch.equal(*(each.generate(tokens, max_new_tokens=9) for each in (ours, theirs)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_ids": torch.full((1, 161), 5)}, "needs 161 tokens.*max_length=160.*larger max_length"),
        ({"input_ids": torch.full((1, 158), 5), "min_new_tokens": 5}, "needs 161 tokens"),
        ({"input_ids": torch.tensor([[5, 96]])}, "token 96 is out of range.*0 to 95"),
        ({"input_ids": torch.tensor([[-3, 5]])}, "token -3 is out of range"),
        ({"input_ids": torch.zeros(1, 0, dtype=torch.long)}, "prompt is empty"),
        ({"attention_mask": torch.tensor([[1, 0]])}, "Pad on the left"),
        ({"num_beams": 3}, "num_beams.*3 sequences.*batch=3"),
        ({"prompt_lookup_num_tokens": 2}, "prompt_lookup_num_tokens"),
        ({"output_attentions": True}, "output_attentions"),
        ({"cache": transformers.DynamicCache()}, "with cache"),
        ({"max_new_token": 3}, "max_new_token'"),
    ],
)
def test_what_generate_refuses(llm, arguments, message):
    with pytest.raises((ValueError, IndexError), match=message):
        llm.generate(**{"input_ids": torch.tensor([[5, 6]]), "max_new_tokens": 5} | arguments)


def test_a_refused_step_leaves_the_cache_as_it_is(llm):
    with pytest.raises(ValueError, match="needs 161 tokens"):
        llm.run("prefill", input_ids=torch.full((2, 2), 5), position_ids=torch.tensor([[159, 160]] * 2))
    assert not any(tensor.any() for tensor in llm.state().values())


def test_a_row_that_ends_in_padding_is_refused(llm):
    inputs = {"input_ids": torch.full((2, 2), 5), "position_ids": torch.tensor([[0, 1], [0, -1]])}
    with pytest.raises(ValueError, match="Pad on the left"):
        llm.run("prefill", **inputs)
    with pytest.raises(IndexError):  # as from C++
        aten_aot.CompiledModel.run(llm, "prefill", **inputs)


def test_changed_settings_are_saved(llm, tmp_path):
    llm.generation_config.max_new_tokens, llm.tokenizer.chat_template = 3, "?"
    llm.save(tmp_path / "m.aot")
    for other in aten_aot.load(tmp_path / "m.aot"), copy.deepcopy(llm):
        assert (other.generation_config.max_new_tokens, other.tokenizer.chat_template) == (3, "?")


def test_a_tokenizer_of_another_vocabulary_is_left_out(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert load_preprocessor(model) is not None
    model.resize_token_embeddings(VOCABULARY + 1, mean_resizing=False)
    assert load_preprocessor(model) is None


def test_models_that_a_fixed_cache_would_change_are_refused():
    local = transformers.GPTNeoConfig(
        **TOKENS,
        hidden_size=16,
        num_layers=1,
        num_heads=2,
        attention_types=[[["local"], 1]],
        initializer_range=0.3,
    )
    with pytest.raises(aten_aot.CompileError, match="other logits from a cache"):
        aten_aot.from_pretrained(transformers.GPTNeoForCausalLM(local))
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [8.0] * 8}
    long = transformers.Phi3Config(**DECODER, original_max_position_embeddings=16, rope_parameters=rope)
    with pytest.raises(ValueError, match="max_length=16"):
        aten_aot.from_pretrained(transformers.Phi3ForCausalLM(long))


def test_what_from_pretrained_refuses(model, tmp_path, capsys):
    assert main(["from-pretrained", str(tmp_path / "absent"), "-o", str(tmp_path / "m.aot")]) == 1
    assert "or a folder that save_pretrained wrote" in capsys.readouterr().err
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, **TOKENS}
    transformers.BertModel(transformers.BertConfig(num_attention_heads=1, **sizes)).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="generates no text"):
        aten_aot.from_pretrained(tmp_path)
    with pytest.raises(aten_aot.CompileError, match="keys and values"):
        aten_aot.from_pretrained(transformers.MambaForCausalLM(transformers.MambaConfig(**sizes)))
    with pytest.raises(ValueError, match="'int8' or 'int4'"):
        aten_aot.from_pretrained(model, "q4")


def test_without_the_extra_only_the_entry_points_work(artifact):
    program = f"""
import sys
sys.modules["transformers"] = None
import torch, aten_aot
llm = aten_aot.load({str(artifact)!r})
zeros = torch.zeros(2, 1, dtype=torch.long)
print(*llm.run("decode", input_ids=zeros, position_ids=zeros)["logits"].shape)
llm.generate(zeros)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == f"2 {VOCABULARY}\n"
    assert done.stderr.endswith("Run: pip install 'aten-aot[transformers]'\n")


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.parent.name)
def test_stored_language_model(path):
    llm, expected = aten_aot.load(path / "llama.aot"), torch.load(path / "llama.pt")
    tokens = llm.generate(**llm.tokenizer(expected["prompt"], return_tensors="pt"), max_new_tokens=12)
    assert torch.equal(tokens, expected["tokens"])
