"""Events from files: JSON Lines and CSV, as people save them."""
