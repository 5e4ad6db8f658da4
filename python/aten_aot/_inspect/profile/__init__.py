"""Where the time of a call goes (docs/profile.md).

measure.py   calls the model and times its steps
work.py      counts the bytes and operations of eager calls
result.py    holds and renders the figures
"""
