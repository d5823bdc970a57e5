"""Cloud coding agents behind one protocol. Nothing in this package imports Django."""
