"""Turn a file's bytes into records, whichever conversation format the records are in."""
