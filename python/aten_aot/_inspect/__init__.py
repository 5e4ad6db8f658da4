"""Lets users see inside a compiled model (docs/report.md, verify.md, profile.md and replay.md).

Each of report/, verify/, profile/ and replay/ is one command. They share:

plan.py      what an artifact records of its graph and its steps
inputs.py    an entry point's inputs, from a file or made up
copies.py    copies of tensors, for runs that write to them
accuracy.py  the verdict on one result
summary.py   the score of each operator
layers.py    what equal layers repeat
document.py  headings and tables, as text, Markdown or HTML
"""
