"""Measures how compiling and loading grow with the size of a model."""
