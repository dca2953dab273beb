"""Choosing among the candidates: by their height, or as labels have taught."""
