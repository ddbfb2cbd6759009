# Reading the members of a recipe's zip file, each as one byte range.

zip_tail_bytes <- 2^17
zip64_mark <- 2^32 - 1

zip_signature <- function(first, second) {
  as.raw(c(0x50, 0x4b, first, second))
}

open_zip <- function(access, location) {
  start <- read_ranges(access, location, 0, 4)
  if (!identical(start$bytes[[1]], zip_signature(3, 4))) {
    refuse_as_no_recipe(location)
  }
  size <- start$stamps[[1]]$size
  if (is.na(size)) {
    refuse_source(location, "its server does not say how large it is", "Download it.", "unavailable")
  }
  zip <- list(access = access, location = location, tail_offset = max(0, size - zip_tail_bytes))
  zip$tail <- read_ranges(access, location, zip$tail_offset, zip_tail_bytes)$bytes[[1]]
  zip$members <- zip_directory(zip)
  zip
}

zip_bytes <- function(zip, offset, length) {
  if (is.na(offset) || is.na(length)) {
    refuse_damaged(zip$location, "its zip directory is cut short")
  }
  if (offset >= zip$tail_offset) {
    return(slice(zip$tail, offset - zip$tail_offset, length))
  }
  read_ranges(zip$access, zip$location, offset, length)$bytes[[1]]
}

zip_directory <- function(zip) {
  ends <- grepRaw(zip_signature(5, 6), zip$tail, fixed = TRUE, all = TRUE) - 1
  if (length(ends) == 0) {
    refuse_damaged(zip$location, "it is cut short")
  }
  end <- max(ends)
  if (end >= 20 && identical(slice(zip$tail, end - 20, 4), zip_signature(6, 7))) {
    record <- zip_bytes(zip, unsigned_at(zip$tail, end - 12, 8), 56)
    directory <- zip_bytes(zip, unsigned_at(record, 48, 8), unsigned_at(record, 40, 8))
  } else {
    directory <- zip_bytes(zip, unsigned_at(zip$tail, end + 16, 4), unsigned_at(zip$tail, end + 12, 4))
  }
  members <- list()
  at <- 0
  while (at + 46 <= length(directory) && identical(slice(directory, at, 4), zip_signature(1, 2))) {
    name_length <- unsigned_at(directory, at + 28, 2)
    extra <- slice(directory, at + 46 + name_length, unsigned_at(directory, at + 30, 2))
    name <- text_until_nul(slice(directory, at + 46, name_length))
    members[[name]] <- zip_entry(slice(directory, at, 46), extra)
    at <- at + 46 + name_length + length(extra) + unsigned_at(directory, at + 32, 2)
  }
  members
}

zip_entry <- function(header, extra) {
  numbers <- c(size = unsigned_at(header, 24, 4), packed = unsigned_at(header, 20, 4), at = unsigned_at(header, 42, 4))
  while (length(extra) >= 4 && unsigned_at(extra, 0, 2) != 1) {
    extra <- slice(extra, 4 + unsigned_at(extra, 2, 2), Inf)
  }
  # The zip64 field holds just those numbers that did not fit, in this order.
  too_large <- which(numbers == zip64_mark)
  numbers[too_large] <- vapply(seq_along(too_large), function(n) unsigned_at(extra, 8 * n - 4, 8), 0)
  c(as.list(numbers), method = unsigned_at(header, 10, 2), checksum = unsigned_at(header, 16, 4))
}

zip_member <- function(zip, name) {
  member <- zip$members[[name]]
  if (is.null(member) || member$method != 0) {
    refuse_damaged(zip$location, sprintf("it has no uncompressed member %s", name))
  }
  header <- zip_bytes(zip, member$at, 30)
  bytes <- raw()
  if (length(header) == 30) {
    bytes <- zip_bytes(zip, member$at + 30 + unsigned_at(header, 26, 2) + unsigned_at(header, 28, 2), member$size)
  }
  if (crc32(bytes) != member$checksum) {
    refuse_source(zip$location, "is damaged, or has been replaced since it was opened", "Open it again.", "changed")
  }
  bytes
}
