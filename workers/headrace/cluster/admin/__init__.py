"""What the commands that stand beside the workers do: query, status, plan-change, reset and rescale."""
