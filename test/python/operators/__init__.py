"""Every lowering, held against eager PyTorch. Each module lists its `TABLES`; table.py says what one is."""
