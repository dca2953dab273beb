"""The door: data, parameters and templates are checked here, once."""
