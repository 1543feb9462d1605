"""Sources and outputs: the only code that opens files."""
