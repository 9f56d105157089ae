"""Reading a file as `bn-batch` does.

>>> with open("lawn.csv", "w") as file:
...     print("rain,wet", "0,no", "1,yes", sep="\\n", file=file)
>>> read_table("lawn.csv").to_pydict()
{'rain': [0, 1], 'wet': ['no', 'yes']}
"""

from bn_batch.common.tables.reading import read_table

__all__ = ["read_table"]
