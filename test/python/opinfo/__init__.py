"""Holds compiled models against eager on PyTorch's OpInfo database. See docs/operators.md.

database.py  chooses samples (sample.py), and
sweep.py     hands them in batches to a worker that may crash, where
trial.py     compiles each batch as one model, and gives verdicts (verdicts.py) by the rules of judge.py
known.py     lists the failures that are expected
page.py      writes docs/operators.md
"""
