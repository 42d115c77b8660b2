"""From recorded counts to state estimates and held-out scores."""
