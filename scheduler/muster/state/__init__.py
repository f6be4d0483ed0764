"""The ledger and its transactions, and what else the engine remembers between sessions."""
