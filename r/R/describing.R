# The descriptions of variables in a recipe.json that is being written. I() keeps a list of one item a list.

attributes_in_stored_type <- c("_FillValue", "missing_value", "valid_min", "valid_max", "valid_range")

# Returns the `description`, and the `bytes` and `text` for its row of values.parquet.
held_coordinate <- function(name, labels, row, attributes) {
  if (anyNA(labels) || anyDuplicated(labels) || length(labels) == 0) {
    refuse_usage(sprintf("the labels of '%s' are empty, missing or repeated", name))
  }
  attributes <- as.list(attributes)
  if (inherits(labels, c("Date", "POSIXt", "cb_time"))) {
    attributes$units <- paste(if (inherits(labels, "Date")) "days" else "seconds", "since 1970-01-01")
    attributes$calendar <- calendar_of(labels)
    labels <- as.numeric(labels)
  } else if (inherits(labels, "difftime")) {
    attributes$units <- "seconds"
    labels <- as.numeric(labels, units = "secs")
  }
  held <- list(type = "text", bytes = raw(), text = character())
  if (is.numeric(labels)) {
    held$type <- if (is.integer(labels)) "<i4" else "<f8"
    held$bytes <- writeBin(as.vector(labels), raw(), endian = "little")
  } else {
    held$text <- enc2utf8(as.character(labels))
  }
  held$description <- list(
    dimensions = I(child("/", name)), type = held$type, attributes = attributes_as_json(attributes), values = row
  )
  held
}

# Returns the `description`, and the `pieces`, one for each chunk. Their matrices have the axes in C order.
stored_variable <- function(name, given, refs, sizes, attributes, first_piece) {
  dims <- rev(given[["dims"]])
  has_dims <- length(dims) > 0 && all(dims %in% names(sizes)) && !anyDuplicated(dims)
  if (!has_dims || length(given[["chunks"]]) != length(dims)) {
    refuse_usage(sprintf("'%s' needs dims from coords, and chunks with a length for each", name))
  }
  layout <- layout_as_json(name, given, refs)
  start <- count <- matrix(0, nrow(refs), length(dims))
  blocks <- list()
  for (axis in seq_along(dims)) {
    size <- sizes[[dims[axis]]]
    start[, axis] <- whole_numbers(refs[[dims[axis]]] %||% 1, paste("the column", dims[axis]), 1, size) - 1
    edges <- sort(unique(c(0, start[, axis], size)))
    count[, axis] <- pmin(layout$chunks[axis], edges[match(start[, axis], edges) + 1] - start[, axis])
    runs <- rle(diff(edges))
    blocks[[axis]] <- cbind(runs$values, runs$lengths)
  }
  if (anyDuplicated(start)) {
    refuse_usage(sprintf("two chunks of '%s' start at the same cell", name), "Give refs a column for each dimension.")
  }
  has_gaps <- sum(apply(count, 1, prod)) < prod(sizes[dims])
  if (has_gaps && !grepl("f", layout$type) && is.null(missing_values(attributes))) {
    refuse_usage(sprintf("no chunk has some cells of '%s'", name), "Add the chunks, or give it a _FillValue in attrs.")
  }
  type <- sub("^>", "<", layout$type)
  description <- list(
    dimensions = I(child("/", dims)), type = type, attributes = attributes_as_json(attributes, type),
    pieces = list(first = first_piece, count = nrow(refs), rank = length(dims)),
    layouts = list(layout), unpack = FALSE, gaps = has_gaps, blocks = blocks
  )
  list(description = description, pieces = list(source = refs$source, base = refs$base, start = start, count = count))
}

layout_as_json <- function(name, given, refs) {
  if (!is_string(given[["type"]]) || !grepl("^([<>]([iu][248]|f[48])|[<>|]?[iu]1)$", given$type)) {
    refuse_usage(sprintf("'%s' needs a type", name), 'Write it as in "<i2", ">f4" or "u1".')
  }
  type <- sub("^.?([iu]1)$", "|\\1", given$type)
  width <- parse_type(type, name)$width
  chunks <- whole_numbers(given$chunks, "chunks", lowest = 1)
  parameters <- list(
    shuffle = width, deflate = numeric(), fletcher32 = numeric(), zstd = numeric(), blosc = numeric(), lzw = numeric(),
    differences = c(chunks[1], 1, width, startsWith(type, ">")), "float-differences" = c(chunks[1], 1, width)
  )
  codecs <- as.character(given[["codecs"]])
  if (!all(codecs %in% names(parameters))) {
    remedy <- sprintf("There are %s.", quoted(names(parameters)))
    refuse_usage(sprintf("'%s' has a codec that is not known", name), remedy)
  }
  if (length(codecs) == 0 && any(refs$length != prod(chunks) * width)) {
    cause <- sprintf("the lengths of '%s' are not those of plain chunks", name)
    refuse_usage(cause, "Check its chunks, type and codecs.")
  }
  list(
    type = if ("float-differences" %in% codecs) sub(">", "<", type) else type,
    chunks = I(rev(chunks)),
    codecs = lapply(codecs, function(codec) list(name = codec, params = I(parameters[[codec]])))
  )
}

attributes_as_json <- function(attributes, stored_type = "<f8") {
  attributes <- as.list(attributes)
  json <- Map(function(name, value) {
    if (is.character(value)) {
      return(enc2utf8(as.vector(value)))
    }
    if (!nzchar(name) || !is.numeric(value)) {
      refuse_usage(sprintf("the attribute '%s' must have a name, and be text or numbers", name))
    }
    type <- if (name %in% attributes_in_stored_type) stored_type else if (is.integer(value)) "<i4" else "<f8"
    numbers <- lapply(as_stored(as.numeric(value), type, name), number_as_json)
    list(type = type, value = if (length(numbers) == 1) numbers[[1]] else numbers)
  }, rlang::names2(attributes), attributes)
  stats::setNames(json, rlang::names2(attributes))
}

# A fill value such as 1e20 must be rounded as the file's floats are, or it would equal none of them.
as_stored <- function(values, type, name) {
  parsed <- parse_type(type, name)
  if (type == "<f4") {
    return(readBin(writeBin(values, raw(), size = 4), "double", length(values), size = 4))
  }
  lowest <- if (parsed$kind == "i") -256^parsed$width / 2 else 0
  fits <- values == round(values) & values >= lowest & values < lowest + 256^parsed$width
  if (parsed$kind != "f" && !isTRUE(all(fits))) {
    refuse_usage(sprintf("the attribute '%s' does not fit the type %s", name, type))
  }
  values
}

number_as_json <- function(number) {
  if (is.finite(number)) number else if (is.na(number)) "NaN" else if (number > 0) "Infinity" else "-Infinity"
}
