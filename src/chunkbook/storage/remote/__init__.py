"""Reading from web servers, and reading and writing in buckets."""
