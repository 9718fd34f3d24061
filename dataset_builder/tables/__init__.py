"""The one reader of users' tables: CSV and its relatives, Excel, JSON, Parquet and Arrow.

Libraries do the parsing. This finds the header under a title, leaves out a last line that a crash
cut off, and words the errors. What a column means is for the caller to say.
"""
