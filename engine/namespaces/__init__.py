"""Which public name is which function: one table for each area, and the modules made from them."""
