"""Rules for errors. Importing a module of this package registers its rules."""
