"""The steps behind `detect`, in order: profile, noise, seeds, search, selection."""
