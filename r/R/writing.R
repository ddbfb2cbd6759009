# The tables of a recipe that is being written, and its zip file.

written_part_rows <- 65536

as_parquet <- function(columns) {
  is_number <- vapply(columns, is.numeric, TRUE)
  columns[is_number] <- lapply(columns[is_number], function(column) arrow::Array$create(column)$cast(arrow::int64()))
  sink <- arrow::BufferOutputStream$create()
  arrow::write_parquet(do.call(arrow::arrow_table, columns), sink, compression = "zstd")
  as.raw(sink$finish())
}

chunk_members <- function(refs) {
  parts <- split(refs[c("offset", "length", "mask")], as.integer(refs$base %/% written_part_rows))
  stats::setNames(lapply(parts, function(part) as_parquet(as.list(part))), sprintf("chunks/%s.parquet", names(parts)))
}

sources_member <- function(refs, locations, output, access) {
  facts <- lapply(split(locations, (seq_along(locations) - 1) %/% 256), function(some) {
    found <- read_ranges(access, some, numeric(length(some)), rep(head_bytes, length(some)))
    sizes <- vapply(found$stamps, function(stamp) as.numeric(stamp$size), 0)
    cbind(size = sizes, checksum = vapply(found$bytes, crc32, 0))
  })
  facts <- do.call(rbind, facts)
  for (row in which(refs$offset + refs$length > facts[refs$source + 1, "size"])) {
    refuse_source(refs$location[row], "ends before the bytes that refs names", "Check its offsets and lengths.")
  }
  nothing <- character(length(locations))
  as_parquet(list(
    location = vapply(locations, relative_location, "", folder = dirname(output), USE.NAMES = FALSE),
    size = ifelse(is.na(facts[, "size"]), -1, unname(facts[, "size"])),
    modified = numeric(length(locations)),
    etag = nothing,
    checksum = unname(facts[, "checksum"]),
    ranges = arrow::Array$create(rep(list(integer()), length(locations)), arrow::list_of(arrow::int64())),
    kind = nothing,
    data = arrow::Array$create(rep(list(raw()), length(locations)), arrow::binary()),
    label = nothing
  ))
}

pieces_member <- function(all_pieces) {
  column <- function(of_pieces) unlist(lapply(all_pieces, of_pieces), use.names = FALSE)
  source <- column(function(pieces) pieces$source)
  zeros <- 0 * source
  ones <- zeros + 1
  columns <- list(source = source, layout = zeros, base = column(function(pieces) pieces$base), rows = ones)
  for (axis in seq_len(max(column(function(pieces) ncol(pieces$start))))) {
    on_axis <- function(name) {
      column(function(pieces) if (axis <= ncol(pieces$start)) pieces[[name]][, axis] else 0 * pieces$source)
    }
    own <- list(start = on_axis("start"), count = on_axis("count"), origin = zeros, step = ones, strides = ones)
    columns[paste0(names(own), "_", axis - 1)] <- own
  }
  as_parquet(columns)
}

values_member <- function(held) {
  column <- function(name, type) arrow::Array$create(unname(lapply(held, function(each) each[[name]])), type)
  as_parquet(list(bytes = column("bytes", arrow::binary()), text = column("text", arrow::list_of(arrow::utf8()))))
}

little_endian <- function(numbers, widths) {
  unlist(Map(function(number, width) as.raw(number %/% 256^(seq_len(width) - 1) %% 256), numbers, widths))
}

# The members are stored without compression, and dated 1 January 1980. The file appears whole or not at all.
write_zip <- function(members, path) {
  body <- directory <- list()
  offset <- 0
  for (name in names(members)) {
    bytes <- members[[name]]
    fields <- c(version = 20, flags = 0, method = 0, time = 0, date = 33, crc32(bytes), length(bytes), length(bytes))
    shared <- little_endian(c(fields, nchar(name), 0), c(2, 2, 2, 2, 2, 4, 4, 4, 2, 2))
    body[[name]] <- c(zip_signature(3, 4), shared, charToRaw(name), bytes)
    place <- little_endian(c(0, 0, 0, 0, offset), c(2, 2, 2, 4, 4))
    directory[[name]] <- c(zip_signature(1, 2), little_endian(20, 2), shared, place, charToRaw(name))
    offset <- offset + length(body[[name]])
  }
  if (offset >= 2^31) {
    refuse_unsupported("the recipe would be larger than 2 GB", "Build it with cb_build().")
  }
  counts <- c(0, 0, length(members), length(members), sum(lengths(directory)), offset, 0)
  end <- c(zip_signature(5, 6), little_endian(counts, c(2, 2, 2, 2, 4, 4, 2)))
  bytes <- unlist(c(body, directory, list(end)), use.names = FALSE)

  unfinished <- tempfile(paste0(".", basename(path)), dirname(path), ".tmp")
  on.exit(unlink(unfinished))
  failure <- tryCatch(writeBin(bytes, unfinished), condition = conditionMessage)
  if (!is.null(failure) || !isTRUE(file.size(unfinished) == length(bytes)) || !file.rename(unfinished, path)) {
    refuse("error", "cannot be written", "Check the folder's permissions and its free space.", path)
  }
}
