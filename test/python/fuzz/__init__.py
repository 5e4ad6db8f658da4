"""Random programs, compared with eager (docs/testing.md).

program.py   a program as lines of Python, its setting and its data; prelude.py has what it calls
eager.py     runs a program line by line, and knows how exact each value is
generate.py  grows a draft.py by random steps: steps.py, views.py and writes.py for all kinds of program,
             and edges.py, control.py, defaults.py and layers.py for one kind each
trial.py     compiles many programs (case.py) as one module, and compares; training.py does so for a network
search.py    finds the programs that fail, and shrinks them
"""
