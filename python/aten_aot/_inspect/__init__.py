"""Lets users see inside a compiled model (docs/report.md, verify.md, profile.md and replay.md)."""
