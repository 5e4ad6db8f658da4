"""A pickle or a copy of a compiled model has its state, and then goes its own way."""

import copy
import pickle

import pytest
import torch
from torch.testing import assert_close

import aten_aot
from support.chat import Chat

ONE = torch.ones(2)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent(clone, target, tmp_path):
    aten_aot.compile(Chat(2), (ONE,), target=target).save(tmp_path / "chat.aot")
    chat = aten_aot.load(tmp_path / "chat.aot", simulate=target != "cpu")
    chat.load_weights({"gain": 10 * ONE, "cache": 7 * ONE})
    assert_close(chat(ONE), 81 * ONE)
    other = clone(chat)
    assert_close(other(ONE), 92 * ONE)
    other.load_weights({"gain": ONE})
    assert_close([chat(ONE), other(ONE)], [92 * ONE, 13 * ONE])

    other.reset_state()
    assert_close(other.state(), {"turns": torch.zeros(()), "cache": 7 * ONE})
    other.save(tmp_path / "other.aot")
    assert_close(aten_aot.load(tmp_path / "other.aot", simulate=target != "cpu").state()["cache"], 0 * ONE)


def test_a_model_for_a_gpu_is_copied_without_one():
    compiled = aten_aot.compile(Chat(2), (ONE,), target="cuda:sm_90")
    assert str(copy.deepcopy(compiled).report()) == str(compiled.report())
