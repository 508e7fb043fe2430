"""Runs SQL on DuckDB with two threads, and prints the last statement's rows and its median CPU time as JSON.

Arguments: the statements that prepare, the statement to time, and how often to run that.
"""
import json
import pathlib
import statistics
import sys
import time

import duckdb
import duckdb_extension_tpch

prepare, statement, runs = sys.argv[1:]
database = duckdb.connect(config={"threads": 2, "autoinstall_known_extensions": False})
(extension,) = pathlib.Path(duckdb_extension_tpch.__file__).parent.glob("**/tpch.duckdb_extension")
database.load_extension(str(extension))
database.execute("SET enable_progress_bar = false;" + prepare)
seconds = []
for _ in range(int(runs)):
    before = time.process_time()
    result = database.execute(statement).fetchall()
    seconds.append(time.process_time() - before)
json.dump({"CPU": statistics.median(seconds), "Rows": [["" if v is None else str(v) for v in r] for r in result]}, sys.stdout)
