"""The desktop environment, which runs real programs on an X11 display."""
