"""Copies, patches and their verification."""
