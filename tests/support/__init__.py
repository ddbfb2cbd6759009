"""Writers of sample files, servers and comparisons that the tests share."""
