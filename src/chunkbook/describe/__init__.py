"""What a recipe holds, as plain values (facts) and for people (text)."""
