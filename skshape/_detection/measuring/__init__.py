"""From fitted peaks to areas above one baseline. No fit and no verdict changes."""
