"""Speed and memory measurements. Run each module from the root of a clone, with `python -m`."""
