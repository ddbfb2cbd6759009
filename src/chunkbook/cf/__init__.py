"""The CF conventions: times, units, packing, and the roles of coordinates."""
