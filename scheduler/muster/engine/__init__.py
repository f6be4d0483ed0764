"""Events in, intents out. There is no I/O here, and no clock: time arrives as an argument."""
