"""What the compiler made of a model (docs/report.md).

data.py     turns a plan into the report's records
blocks.py   sets them out as headings and tables
drawing/    draws the partitioned graph for the page
result.py   holds and renders them
"""
