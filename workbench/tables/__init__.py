"""Files and DataFrames as Arrow tables, and the time column as dates."""
