"""Users' own files. A format's reader gives `Raw` columns, and `source` turns those into checked signals."""
