"""aten-aot tune: times schedules near the default ones, and keeps those that are faster."""
