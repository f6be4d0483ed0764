"""What a session does. `table.py` lists the actions, and runs them in order."""
