"""Queues, readers, tables and datasets."""
