"""The page on which a person labels stamps or candidates."""
