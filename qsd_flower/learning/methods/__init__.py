"""Each method is one class: what a lab computes, and what the server makes of it."""
