"""Random programs, compared with eager (docs/testing.md).

program.py   a program as lines of Python, its data, and how to print it
eager.py     runs a program line by line, and knows how exact each value is
draft.py     grows a program by the random steps of steps.py and writes.py
trial.py     compiles many programs as one module, and compares
search.py    finds the programs that fail, and shrinks them
"""
