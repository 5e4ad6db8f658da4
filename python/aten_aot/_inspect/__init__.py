"""Lets users see inside a compiled model (docs/inspecting.md)."""
