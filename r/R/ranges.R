# Reading byte ranges of files, wherever they are, in as few reads as is sensible.
#
# A stamp is what the disk or the server says of a file: its `size`, when it was `modified` in seconds, and its `etag`.

missing_remedy <- "Check the path. If a recipe's files have moved, run `chunkbook relocate`."
max_local_gap <- 2^12
max_remote_gap <- 2^17
max_merged_bytes <- 2^23

# Returns a list of the `bytes` of each range, and one of the `stamps` under which they were read. A range that goes
# past the end of its file comes back short.
read_ranges <- function(access, location, offset, length) {
  refuse_unreachable(unique(location))
  merged <- merge_ranges(location, offset, length)
  reads <- Map(list, location = merged$location, offset = merged$offset, length = merged$length)
  is_remote <- is_url(merged$location)
  results <- vector("list", length(reads))
  results[!is_remote] <- lapply(reads[!is_remote], read_local)
  if (any(is_remote)) {
    results[is_remote] <- fetch_urls(access, reads[is_remote])
  }
  blocks <- lapply(results, function(result) result$bytes)
  list(
    bytes = Map(slice, blocks[merged$of_range], offset - merged$offset[merged$of_range], length),
    stamps = lapply(results, function(result) result$stamp)[merged$of_range]
  )
}

refuse_unreachable <- function(locations) {
  for (location in grep("\\.(zip|tar)!/", locations, ignore.case = TRUE, value = TRUE)) {
    remedy <- "Unpack the archive and build the recipe again, or read it with the Python package."
    refuse_unsupported("is inside an archive, which the R package does not read", remedy, shown_location(location))
  }
  for (location in locations[is_url(locations) & !grepl("^(https?|s3)://", locations)]) {
    remedy <- "Give the files' https:// URLs with `chunkbook relocate`, or read it with the Python package."
    refuse_unsupported("is not on disk, on a web server or in S3", remedy, shown_location(location))
  }
}

# Returns the `location`, `offset` and `length` of each read, and for each range the number of the read that has it.
merge_ranges <- function(location, offset, length) {
  max_gap <- ifelse(is_url(location), max_remote_gap, max_local_gap)
  of_range <- integer(length(offset))
  firsts <- integer()
  ends <- numeric()
  read <- 0
  for (i in order(location, offset, method = "radix")) {
    end <- offset[i] + length[i]
    is_near <- read > 0 && location[i] == location[firsts[read]] && offset[i] <= ends[read] + max_gap[i]
    if (!is_near || end - offset[firsts[read]] > max_merged_bytes) {
      read <- read + 1
      firsts[read] <- i
    }
    ends[read] <- max(ends[read], end, na.rm = TRUE)
    of_range[i] <- read
  }
  list(location = location[firsts], offset = offset[firsts], length = ends - offset[firsts], of_range = of_range)
}

read_local <- function(request) {
  path <- request$location
  stamp <- local_stamp(path)
  if (is.na(stamp$size)) {
    refuse_source(path, "no such file", missing_remedy, "not_found")
  }
  if (dir.exists(path) || file.access(path, 4) != 0) {
    refuse_source(path, "is no file that may be read", "Check the path and its permissions.", "unavailable")
  }
  count <- min(request$length, stamp$size - request$offset)
  if (count <= 0) {
    return(list(bytes = raw(), stamp = stamp))
  }
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  seek(connection, request$offset)
  bytes <- readBin(connection, "raw", count)
  if (!identical(local_stamp(path), stamp)) {
    refuse_changing(path)
  }
  list(bytes = bytes, stamp = stamp)
}

local_stamp <- function(path) {
  facts <- file.info(path, extra_cols = FALSE)
  list(size = facts$size, modified = as.numeric(facts$mtime), etag = "")
}

refuse_changing <- function(location) {
  refuse_source(location, "changed while it was being read", "Once it has been written, run cb_update().", "changed")
}
