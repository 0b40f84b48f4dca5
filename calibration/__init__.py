"""Find the PZTs and the coupon's edges, and give the gauge or say why not."""
