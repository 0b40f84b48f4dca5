"""From clusters to a damage mask, and its overlay."""
