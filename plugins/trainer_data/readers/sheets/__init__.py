"""Tables laid out for people, as CSV files and workbooks are, with titles, totals and notes."""
