"""Scan files, watched folders and cycle counts."""
