"""The stateful operators of views. Each takes a batch of weighted changes, and gives the changes to its output."""
