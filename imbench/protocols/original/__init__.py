"""Each original tool has a module here, which a protocol names as its `original`.

`figures.py` says what such a module defines. It may also have `NORMALIZERS` and `TOKENIZERS`,
functions by name, which any protocol can then choose.
"""
