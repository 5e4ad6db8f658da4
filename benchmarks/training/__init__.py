"""Races training steps under torch.compile."""
