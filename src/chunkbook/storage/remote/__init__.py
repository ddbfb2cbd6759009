"""Reading from web servers, and reading and writing in buckets.

The rest of chunkbook uses four modules: `files` reads one file, `pages` matches globs, `objects` lists, writes and
deletes in a bucket, and `credentials` tells exports how a bucket is reached. Below them:

- `clients` picks the client for a host or bucket: `web`, `s3`, `azure` or `obstores`. `interface` says what it offers.
- `logins`, `bucket_settings` and `aws_keys` find what a client logs in with.
- `network` runs requests on threads, and limits and retries them. `connections` sends one, and `answers` reads it.
- `failures` turns a failed request into an error for the user, and `absence` decides whether a 403 means a 404.
- `index_pages` and `thredds` read a web server's listings.
"""
