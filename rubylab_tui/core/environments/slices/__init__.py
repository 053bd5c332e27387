"""Reads a part of a real database into Parquet files."""
