"""save() writes what a state dict would hold now, and no cache."""

from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import aten_aot
from support import runnable
from support.chat import Chat

SECRET = torch.randn(64)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("state") / "chat.aot"
    aten_aot.compile(Chat(64), (SECRET,)).save(path)
    return path


def test_persistent_state_is_saved_as_it_is_now(target, tmp_path):
    chat = runnable(Chat(64), (SECRET,), target=target)
    chat.new_instance()(SECRET)
    chat(SECRET), chat(SECRET)
    chat.save(tmp_path / "later.aot")
    loaded = aten_aot.load(tmp_path / "later.aot", simulate=target != "cpu")
    assert_close(loaded.state(), {"turns": torch.tensor(2.0), "cache": torch.zeros(64)})
    chat.reset_state()
    assert chat.state()["turns"] == 0


@pytest.mark.parametrize(
    "fill",
    [
        lambda chat: chat(SECRET),
        lambda chat: chat.load_state({"cache": SECRET, "turns": torch.ones(())}),
        lambda chat: chat.load_weights({"cache": SECRET}, strict=False),
    ],
    ids=["call", "load_state", "load_weights"],
)
def test_a_cache_never_reaches_a_file(saved, tmp_path, fill):
    fill(chat := aten_aot.load(saved))
    assert_close(chat.state()["cache"], SECRET)
    for instance in (chat, chat.new_instance()):
        instance.save(tmp_path / "later.aot")
        assert SECRET.numpy().tobytes() not in (tmp_path / "later.aot").read_bytes()


def test_a_saved_trainer_goes_on_where_it_stopped(tmp_path):
    model, x = nn.Linear(3, 1), torch.randn(3)
    trainer = aten_aot.compile(aten_aot.export_training(model, torch.optim.Adam(model.parameters()), (x,)))
    trainer(x)
    trainer.run("set_lr", torch.tensor([0.5], dtype=torch.float64))
    trainer.save(tmp_path / "trainer.aot")
    resumed = aten_aot.load(tmp_path / "trainer.aot")
    assert_close([resumed(x), resumed.state()], [trainer(x), trainer.state()], rtol=0, atol=0)


def test_version_1_saves_the_initial_value_of_a_buffer(tmp_path):
    """It does not tell whether the buffer is persistent."""
    model = aten_aot.load(Path(__file__).parents[2] / "fixtures/v1/decoder.cpu.aot")
    model.load_weights({"cache": (initial := torch.randn(40, 16))}, strict=False)
    model.run("step", torch.tensor([3]), torch.tensor([5]))
    model.save(tmp_path / "later.aot")
    assert_close(aten_aot.load(tmp_path / "later.aot").state(), {"cache": initial})
