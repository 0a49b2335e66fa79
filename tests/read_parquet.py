"""Prints a Parquet file's types and rows as JSON, as pyarrow reads them."""

import importlib
import json
import sys

table = importlib.import_module("pyarrow.parquet").read_table(sys.argv[1])
table.validate(full=True)
types = {field.name: str(field.type) for field in table.schema}
print(json.dumps({"types": types, "rows": table.to_pylist()}, default=str))
