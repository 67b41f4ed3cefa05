"""Parsing the parts of a table: column headings, dates, time zones and workbooks."""
