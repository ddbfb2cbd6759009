#' Write a recipe from a table of byte ranges
#'
#' This needs no Python. It takes your word for where the chunks are and how they are stored, so compare some values
#' with those in the files afterwards. All chunks of one variable must be stored and packed alike.
#'
#' @param refs A data frame with a row for each stored chunk, such as [cb_refs()] returns. It has the `location`,
#'   `offset` and `length` of the chunk's bytes. A column for each dimension gives the chunk's first cell in the whole
#'   dataset, counted from 1, and may be left out where that is always 1. A chunk is cut off where the next one starts.
#'   `variable` is needed if there are several. `mask` is HDF5's mask of skipped filters, and is optional.
#' @param output The path of the recipe.
#' @param coords A named list with the labels of each dimension: numbers, text, `Date` or `POSIXct`.
#' @param variables A named list, with a list for each variable:
#'
#'   * `dims`: the names of its dimensions in the order of ncdf4, so that the fastest in the file comes first.
#'   * `chunks`: the length of a chunk on each. An array that is stored whole is one chunk.
#'   * `type`: how a value is stored, such as `"<i2"` or `">f4"`. That is the byte order, `i`, `u` or `f`, and the
#'     bytes.
#'   * `codecs`: any of `"shuffle"`, `"deflate"`, `"fletcher32"`, `"zstd"`, `"blosc"` and `"lzw"`, in the order in which
#'     they were applied, and TIFF's predictors `"differences"` and `"float-differences"` for one band.
#' @param attrs A named list with the attributes of each variable or coordinate, such as `units`, `scale_factor` and
#'   `_FillValue`. The global ones are under `.global`.
#' @param overwrite Whether to replace a recipe that is there.
#' @param storage_options As for [cb_open()]. The start of each file is read. A later change to the file is noticed
#'   only if it alters the size or the first 64 KiB.
#' @return The opened recipe.
#' @examples
#' file <- tempfile()
#' writeBin(1:12, file, size = 2, endian = "little")
#' refs <- data.frame(location = file, offset = c(0, 12), length = 12, time = 1:2)
#' rain <- cb_from_refs(
#'   refs, tempfile(fileext = ".recipe"),
#'   coords = list(lon = c(10, 11, 12), lat = c(50, 51), time = as.Date("2025-01-01") + 0:1),
#'   variables = list(rain = list(dims = c("lon", "lat", "time"), chunks = c(3, 2, 1), type = "<i2")),
#'   attrs = list(rain = list(units = "mm", scale_factor = 0.1))
#' )
#' cb_read(rain)
#' @export
cb_from_refs <- function(refs, output, coords, variables, attrs = list(), overwrite = FALSE, storage_options = list()) {
  check_description(coords, variables, attrs)
  refs <- checked_refs(refs, names(variables))
  output <- checked_output(output, overwrite, refs$location)
  locations <- unique(refs$location)
  refs$source <- match(refs$location, locations) - 1
  refs$base <- seq_len(nrow(refs)) - 1

  held <- Map(held_coordinate, names(coords), coords, seq_along(coords) - 1, attrs[names(coords)])
  stored <- list()
  first_piece <- 0
  for (name in names(variables)) {
    own <- refs[refs$variable == name, ]
    stored[[name]] <- stored_variable(name, variables[[name]], own, lengths(coords), attrs[[name]], first_piece)
    first_piece <- first_piece + nrow(own)
  }
  descriptions <- lapply(c(held, stored), function(variable) variable$description)
  dimensions <- lapply(coords, function(labels) list(size = length(labels), unlimited = FALSE))
  document <- list(
    format = "chunkbook recipe",
    version = 1,
    groups = list("/" = list(attributes = attributes_as_json(attrs[[".global"]]))),
    dimensions = stats::setNames(dimensions, child("/", names(coords))),
    variables = stats::setNames(descriptions, child("/", names(descriptions))),
    sources = length(locations),
    chunks = list(rows = nrow(refs), part_rows = written_part_rows)
  )
  members <- c(
    chunk_members(refs),
    list(
      sources.parquet = sources_member(refs, locations, output, new_access(storage_options, output)),
      pieces.parquet = pieces_member(lapply(stored, function(variable) variable$pieces)),
      values.parquet = values_member(held),
      recipe.json = charToRaw(enc2utf8(jsonlite::toJSON(document, auto_unbox = TRUE, digits = I(17))))
    )
  )
  write_zip(members, output)
  cb_open(output, storage_options = storage_options)
}

check_description <- function(coords, variables, attrs) {
  names <- c(rlang::names2(coords), rlang::names2(variables))
  if (!is.list(coords) || !is.list(variables) || !all(grepl("^[^/]+$", names)) || anyDuplicated(names)) {
    refuse_usage("coords and variables must be lists whose names are all different, and have no /")
  }
  if (any(names(coords) %in% c("variable", "location", "offset", "length", "mask", "source", "base"))) {
    refuse_usage("a dimension has the name of another column of refs", "Give it another name.")
  }
  unknown <- setdiff(rlang::names2(attrs), c(names, ".global"))
  if (length(unknown) > 0) {
    cause <- sprintf("attrs names %s, which is no variable", quoted(unknown))
    refuse_usage(cause, "Global attributes go under .global.")
  }
}

checked_refs <- function(refs, variable_names) {
  refs <- as.data.frame(refs)
  if (nrow(refs) == 0 || !all(c("location", "offset", "length") %in% names(refs)) || anyNA(refs$location)) {
    refuse_usage("refs needs rows, and the columns location, offset and length")
  }
  refs$variable <- as.character(refs[["variable"]] %||% if (length(variable_names) == 1) variable_names else NA)
  if (!setequal(refs$variable, variable_names)) {
    refuse_usage("the column variable of refs must have just the names in variables")
  }
  refs$mask <- whole_numbers(refs[["mask"]] %||% 0, "mask", lowest = 0)
  refs$offset <- whole_numbers(refs$offset, "offset", lowest = 0)
  refs$length <- whole_numbers(refs$length, "length", lowest = 1)
  refs$location <- absolute_location(as.character(refs$location))
  for (url in grep("^[^/]+//[^/]*@|^https?:.*[?&][^=]*(sig|token|key|credential)", refs$location, TRUE, value = TRUE)) {
    refuse_usage(sprintf("the URL of %s holds a login", shown_location(url)), "Give that in storage_options instead.")
  }
  refs
}

whole_numbers <- function(values, name, lowest, highest = 2^53) {
  values <- suppressWarnings(as.numeric(if (is.factor(values)) as.character(values) else values))
  if (!isTRUE(all(values == round(values) & values >= lowest & values <= highest))) {
    limit <- if (highest < 2^53) sprintf("to %.0f", highest) else "up"
    refuse_usage(sprintf("%s must be whole numbers from %d %s", name, lowest, limit))
  }
  values
}

checked_output <- function(output, overwrite, sources) {
  if (!is_string(output) || is_url(output) || !endsWith(output, ".recipe") || !dir.exists(dirname(output))) {
    refuse_usage("output must be a path that ends in .recipe, in a folder that exists")
  }
  output <- absolute_location(output)
  if (file.exists(output) && normalizePath(output) %in% normalizePath(sources[!is_url(sources)], mustWork = FALSE)) {
    refuse_usage(sprintf("%s is one of the sources", output), "Choose another output.")
  }
  if (file.exists(output) && !isTRUE(overwrite)) {
    refuse_usage(sprintf("%s is there already", output), "Add overwrite = TRUE to replace it.")
  }
  output
}
