"""Speed and size against their targets. `make bench` runs them all."""
