"""Finding peaks in the filters' responses, fitting them, and judging them."""
