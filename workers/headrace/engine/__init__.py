"""Plan to generated Python. Imports no client and reads no clock."""
