"""Reading dates from file names and from text. A date is read in one way, or not at all."""
