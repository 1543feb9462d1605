"""Arguments, progress bars and exit codes: the only code that prints."""
