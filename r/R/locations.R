# Paths and URLs. A "place" is the host or bucket that a URL is on.

is_url <- function(location) {
  grepl("^[A-Za-z][A-Za-z0-9+.-]+://", location)
}

is_absolute <- function(path) {
  grepl("^([/\\\\]|[A-Za-z]:[/\\\\])", path)
}

place_of <- function(url) {
  place <- sub("^([^/]*//[^/?#]*).*", "\\1", url)
  is_web <- grepl("^https?:", place, ignore.case = TRUE)
  place[is_web] <- sub("^(http://.*):80$|^(https://.*):443$", "\\1\\2", tolower(place[is_web]))
  place
}

# A query may hold a signature, so no message shows one.
shown_location <- function(location) {
  ifelse(is_url(location), sub("//[^/]*@", "//", sub("[?].*", "", location)), location)
}

escape_path <- function(path) {
  gsub("%2F", "/", curl::curl_escape(enc2utf8(path)), fixed = TRUE)
}

# The URL that `reference` means on a page at `base`.
join_url <- function(base, reference) {
  if (is_url(reference)) {
    return(reference)
  }
  if (startsWith(reference, "//")) {
    return(paste0(sub("//.*", "", base), reference))
  }
  page <- sub("^[^/]*//[^/?#]*", "", sub("[?#].*", "", base))
  if (startsWith(reference, "?")) {
    return(paste0(place_of(base), page, reference))
  }
  path <- if (startsWith(reference, "/")) reference else paste0(sub("/?[^/]*$", "/", page), reference)
  paste0(place_of(base), without_dots(path))
}

# Works out each "folder/..", as the writer of a relative path did, without following links.
without_dots <- function(path) {
  repeat {
    shorter <- sub("/\\./|/(?!\\.\\.?/)[^/]+/\\.\\./|^/\\.\\./", "/", path, perl = TRUE)
    if (identical(shorter, path)) {
      return(path)
    }
    path <- shorter
  }
}

# The absolute paths or URLs of the locations that the recipe at `recipe` stores.
resolve_locations <- function(recipe, stored) {
  is_relative <- !is_url(stored) & !is_absolute(stored)
  relative <- stored[is_relative]
  if (is_url(recipe)) {
    relative <- gsub("%21", "!", escape_path(relative), fixed = TRUE)
    stored[is_relative] <- vapply(relative, join_url, "", base = recipe, USE.NAMES = FALSE)
  } else {
    stored[is_relative] <- without_dots(file.path(dirname(recipe), relative))
  }
  stored
}

absolute_location <- function(location) {
  is_local <- !is_url(location)
  folders <- normalizePath(dirname(location[is_local]), winslash = "/", mustWork = FALSE)
  location[is_local] <- file.path(folders, basename(location[is_local]))
  location
}

# The way from a folder to a file. Both are absolute.
relative_location <- function(location, folder) {
  to <- strsplit(location, "/", fixed = TRUE)[[1]]
  from <- strsplit(folder, "/", fixed = TRUE)[[1]]
  if (is_url(location) || to[1] != from[1]) {
    return(location)
  }
  while (length(from) > 0 && from[1] == to[1]) {
    from <- from[-1]
    to <- to[-1]
  }
  paste(c(rep("..", length(from)), to), collapse = "/")
}
