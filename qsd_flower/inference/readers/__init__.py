"""From a lab's files and objects to its `Counts`."""
