# Reading from a recipe's sources, and making sure that they are still what was indexed.
#
# A source's number here is its row in sources.parquet, counted from 1.

head_bytes <- 65536

source_table <- function(recipe) {
  recipe_table(recipe, "sources.parquet")
}

source_locations <- function(recipe, numbers) {
  distinct <- unique(numbers)
  stored <- source_table(recipe)$location[distinct]
  check_recipe(recipe, !is.na(stored), "the table of sources is cut short")
  resolve_locations(recipe$location, stored)[match(numbers, distinct)]
}

# Returns the bytes of each range. `seen` is an environment that lasts for one read of a variable, so that no result
# mixes two versions of a file.
read_sources <- function(recipe, numbers, offset, length, seen) {
  held <- source_table(recipe)$data[numbers]
  is_held <- lengths(held) > 0
  in_file <- !is_held & length > 0
  bytes <- rep(list(raw()), length(numbers))
  bytes[is_held] <- Map(slice, held[is_held], offset[is_held], length[is_held])
  if (any(in_file)) {
    locations <- source_locations(recipe, numbers[in_file])
    refuse_untrusted(recipe, locations)
    found <- read_ranges(recipe$access, locations, offset[in_file], length[in_file])
    check_sources(recipe, numbers[in_file], locations, found$stamps, seen)
    bytes[in_file] <- found$bytes
  }
  for (number in numbers[lengths(bytes) != length]) {
    refuse_source(source_locations(recipe, number), "ends before the bytes that the recipe names", "Build it again.")
  }
  bytes
}

refuse_untrusted <- function(recipe, locations) {
  local <- locations[!is_url(locations)]
  if (length(local) > 0 && !recipe$allow_local) {
    cause <- sprintf("a recipe from a URL may not read the local file '%s'", local[1])
    refuse_source(recipe$location, cause, "If you trust it, open it with allow_local = TRUE, or download it.")
  }
}

check_sources <- function(recipe, numbers, locations, stamps, seen) {
  in_doubt <- integer()
  for (i in which(!duplicated(Map(list, numbers, stamps)))) {
    note_version(seen, locations[i], stamps[[i]])
    is_checked <- identical(recipe$checked[[as.character(numbers[i])]], stamps[[i]]) && shows_changes(stamps[[i]])
    if (!is_checked && !stamp_vouches(recipe, numbers[i], locations[i], stamps[[i]])) {
      in_doubt <- c(in_doubt, i)
    }
  }
  in_doubt <- in_doubt[!duplicated(numbers[in_doubt])]
  if (length(in_doubt) > 0) {
    check_checksums(recipe, numbers[in_doubt], locations[in_doubt], seen)
  }
}

shows_changes <- function(stamp) {
  !is.na(stamp$modified) || nzchar(stamp$etag)
}

# Mirrors of one file may give it different ETags, so those count only where there is no time.
note_version <- function(seen, location, stamp) {
  version <- list(stamp$size, if (is.na(stamp$modified)) stamp$etag else stamp$modified)
  if (!is.null(seen[[location]]) && !identical(seen[[location]], version)) {
    refuse_changing(location)
  }
  seen[[location]] <- version
}

# Whether the file needs no checksum. R has a local file's time only to about a microsecond, so that never suffices.
stamp_vouches <- function(recipe, number, location, stamp) {
  sources <- source_table(recipe)
  if (sources$size[number] == -1) {
    return(TRUE)
  }
  if (isTRUE(stamp$size != sources$size[number])) {
    refuse_changed(location)
  }
  modified <- if (is.na(stamp$modified)) 0 else stamp$modified * 1e9
  is_same <- !is.na(stamp$size) && modified == sources$modified[number] && stamp$etag == sources$etag[number]
  is_url(location) && is_same && shows_changes(stamp)
}

check_checksums <- function(recipe, numbers, locations, seen) {
  sources <- source_table(recipe)
  pairs <- lapply(numbers, function(n) matrix(c(0, min(head_bytes, sources$size[n]), sources$ranges[[n]]), nrow = 2))
  owner <- rep(seq_along(numbers), vapply(pairs, ncol, 0L))
  ranges <- do.call(cbind, pairs)
  check_recipe(recipe, ranges >= 0, "the indexed ranges of a source lie outside it")
  found <- read_ranges(recipe$access, locations[owner], ranges[1, ], ranges[2, ])
  bytes <- split(found$bytes, owner)
  stamps <- found$stamps[!duplicated(owner)]
  for (i in seq_along(numbers)) {
    note_version(seen, locations[i], stamps[[i]])
    if (crc32(unlist(bytes[[i]], use.names = FALSE)) != sources$checksum[numbers[i]]) {
      refuse_changed(locations[i])
    }
    recipe$checked[[as.character(numbers[i])]] <- stamps[[i]]
  }
}

refuse_changed <- function(location) {
  refuse_source(location, "has changed since it was indexed", "Run cb_update() on the recipe.", "changed")
}
