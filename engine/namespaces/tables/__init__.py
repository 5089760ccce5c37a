"""Which public name is which function: one table for each family or library."""
