"""How a score does on a sample of loans. Nothing here knows a ledger, an arm or a file."""
