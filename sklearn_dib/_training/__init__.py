"""The sweep: its settings, its schedule, the optimizer and the skorch nets."""
