"""Real federations: their keys and files, and the processes that serve them."""
