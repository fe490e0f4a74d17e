"""Where work runs. `interface` says what a backend does; each other file does some of that with one library."""
