"""Masks, noise and the ledger: what keeps a lab's data from the server and the other labs."""
