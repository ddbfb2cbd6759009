# From a selection to the byte ranges that hold it.
#
# A selection has the wanted cells of each axis, counted from 0. A task is a box of it that lies in one piece, with:
#
# * `source` and `layout`, counted from 1, and the piece's `layer`;
# * `offset`, `length` and `mask` of each of its chunks, in the order of an R array;
# * `axes`, the fastest first, as in R. The cells of an axis are sorted into runs that share a chunk. Each cell has its
#   position `at` in the result and its bytes `from` the start of the chunk. `edges` says where the runs start and end.
#
# Plain bytes are cut into ranges that are then treated as chunks without codecs.

max_task_bytes <- 2^25
max_plain_bytes <- 2^22
max_plain_stride <- 2^14

plan_read <- function(recipe, variable, selection) {
  pieces <- variable_pieces(recipe, variable)
  found <- pieces_in(pieces, selection)
  axes <- found$axes
  touched <- found$touched[order(pieces$layer[found$touched])]
  check_touched(recipe, variable, pieces, touched, found$last - found$first + 1, prod(lengths(selection)))

  layouts <- list()
  for (number in unique(pieces$layout[touched]) + 1) {
    layouts[[number]] <- parse_layout(variable$layouts[[number]], variable, recipe)
  }
  tasks <- lapply(touched, function(row) {
    piece <- lapply(pieces, function(column) if (is.matrix(column)) column[row, ] else column[row])
    layout <- layouts[[piece$layout + 1]]
    piece_axes <- lapply(rev(seq_along(axes)), function(i) {
      inside <- found$first[row, i]:found$last[row, i]
      cells <- piece$origin[i] + (axes[[i]]$cells[inside] - piece$start[i]) * piece$step[i]
      plan_axis(cells, axes[[i]]$at[inside], piece, layout, i)
    })
    if (length(axes) == 0) {
      piece_axes <- list(list(at = 1L, from = 0, edges = 0:1, address = 0, extent = 0))
    }
    lapply(split_axes(piece_axes, layout), new_task, piece, layout, recipe)
  })
  list(layouts = layouts, tasks = unlist(tasks, recursive = FALSE))
}

# Returns the `axes` with their sorted cells, the `first` and `last` of those that lie in each piece on each axis, and
# the rows of the pieces that are `touched`.
pieces_in <- function(pieces, selection) {
  selected_away <- rep(list(0), ncol(pieces$start) - length(selection))
  axes <- lapply(c(selection, selected_away), function(cells) list(cells = sort(cells), at = order(cells)))
  first <- last <- pieces$start
  for (i in seq_along(axes)) {
    first[, i] <- findInterval(pieces$start[, i] - 1, axes[[i]]$cells) + 1
    last[, i] <- findInterval(pieces$start[, i] + pieces$count[, i] - 1, axes[[i]]$cells)
  }
  list(axes = axes, first = first, last = last, touched = which(rowSums(last < first) == 0))
}

check_touched <- function(recipe, variable, pieces, touched, counts, wanted) {
  for (row in touched[pieces$base[touched] == -2]) {
    location <- shown_location(source_locations(recipe, pieces$source[row] + 1))
    remedy <- "Complete the recipe with cb_update() or `chunkbook update`."
    refuse_unsupported("has not been indexed, because the recipe is lazy", remedy, location)
  }
  check_recipe(recipe, pieces$base[touched] >= -1, "a piece has no place in its file")
  cells <- vapply(touched, function(row) prod(counts[row, ]), 0)
  check_recipe(recipe, rowsum(cells, pieces$layer[touched]) <= wanted, "pieces overlap")
  check_recipe(recipe, isTRUE(variable$gaps) || sum(cells) >= wanted, "pieces leave gaps")
}

# `cells` are those of the source array, and run one way. Each run gets an `address`: its share of the chunk's row in
# the chunk table, or of the offset of plain bytes. Its `extent` is the bytes from its first plain value to its last.
plan_axis <- function(cells, at, piece, layout, axis) {
  stride <- piece$strides[axis]
  if (piece$base == -1) {
    return(list(at = at, from = numeric(length(at)), edges = c(0L, length(at)), address = 0, extent = 0))
  }
  is_plain <- is.null(layout[["chunks"]])
  chunk <- if (is_plain) plain_chunk(stride) else layout$chunks[axis]
  runs <- rle(cells %/% chunk)
  edges <- c(0L, cumsum(runs$lengths))
  if (!is_plain) {
    from <- cells %% chunk * layout$cell_strides[axis]
    return(list(at = at, from = from, edges = edges, address = runs$values * stride, extent = 0 * runs$values))
  }
  first <- cells[edges[-length(edges)] + 1]
  last <- cells[edges[-1]]
  lowest <- pmin(first, last)
  from <- (cells - rep(lowest, runs$lengths)) * stride
  list(at = at, from = from, edges = edges, address = lowest * stride, extent = abs(last - first) * stride)
}

# Cells that lie far apart are read one by one, and others together with what lies between them.
plain_chunk <- function(stride) {
  if (stride > max_plain_stride) 1 else max_plain_bytes %/% max(stride, 1)
}

# Halves a box until the chunks of each part fit in `max_task_bytes`, so that a long read needs little memory.
split_axes <- function(axes, layout) {
  runs <- vapply(axes, function(axis) length(axis$address), 0)
  plain_bytes <- sum(vapply(axes, function(axis) max(axis$extent), 0))
  if (all(runs == 1) || prod(runs) * (layout$chunk_size + plain_bytes) <= max_task_bytes) {
    return(list(axes))
  }
  slowest <- max(which(runs > 1))
  half <- runs[slowest] %/% 2
  parts <- lapply(list(1:half, (half + 1):runs[slowest]), function(kept) {
    axes[[slowest]] <- take_runs(axes[[slowest]], kept)
    split_axes(axes, layout)
  })
  unlist(parts, recursive = FALSE)
}

take_runs <- function(axis, runs) {
  edges <- axis$edges[c(runs, max(runs) + 1)]
  cells <- (min(edges) + 1):max(edges)
  list(
    at = axis$at[cells], from = axis$from[cells], edges = edges - min(edges),
    address = axis$address[runs], extent = axis$extent[runs]
  )
}

new_task <- function(axes, piece, layout, recipe) {
  task <- list(source = piece$source + 1, layout = piece$layout + 1, layer = piece$layer, axes = axes)
  address <- outer_sum(lapply(axes, function(axis) axis$address))
  if (piece$base == -1) {
    return(c(task, offset = 0, length = 0, mask = 0))
  }
  if (is.null(layout[["chunks"]])) {
    length <- outer_sum(lapply(axes, function(axis) axis$extent)) + layout$type$width
    return(c(task, list(offset = piece$base + address, length = length, mask = 0 * address)))
  }
  check_recipe(recipe, address < piece$rows, "a piece lies outside its chunks")
  c(task, chunk_rows(recipe, piece$base + address))
}

# Every sum of one number from each vector. The first vector varies fastest.
outer_sum <- function(vectors) {
  sums <- 0
  for (numbers in vectors) {
    sums <- if (length(numbers) == 1) sums + numbers else sums + rep(numbers, each = length(sums))
  }
  sums
}
