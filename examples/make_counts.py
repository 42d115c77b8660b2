"""Writes north.csv, south.csv and the other simulated labs into the current folder."""

from qsd_flower.examples import main

main()
