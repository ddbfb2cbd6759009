# Carrying out the plan of a read: fetching, decoding and placing the values of a variable's pieces.

max_batch_bytes <- 2^26

# Returns the selected cells in C order. `decode` turns the variable's own values into what the user gets.
read_pieces <- function(recipe, variable, selection, decode) {
  plan <- plan_read(recipe, variable, selection)
  check_codecs(plan$layouts, variable)
  shape <- rev(lengths(selection))
  result <- rep(if (is_number_type(variable$type)) NA_real_ else "", prod(shape))
  has_layers <- any(vapply(plan$tasks, function(task) task$layer > 0, TRUE))
  is_open <- if (has_layers) rep(TRUE, length(result))
  seen <- new.env()
  for (batch in in_batches(plan$tasks, plan$layouts)) {
    stored <- read_stored(recipe, variable, batch, plan$layouts, seen)
    for (i in seq_along(batch)) {
      values <- to_variable(stored[[i]], plan$layouts[[batch[[i]]$layout]], variable)
      cells <- result_cells(batch[[i]], shape)
      if (has_layers) { # the tasks come from the top layer down
        values <- values[is_open[cells]]
        cells <- cells[is_open[cells]]
        is_open[cells] <- is.na(values) | values %in% missing_values(variable$attributes)
      }
      result[cells] <- decode(values)
    }
  }
  result
}

in_batches <- function(tasks, layouts) {
  sizes <- vapply(tasks, function(task) {
    layout <- layouts[[task$layout]]
    cells <- prod(vapply(task$axes, function(axis) length(axis$at), 0))
    decoded_at_once <- if (layout$needs_r) length(task$length) * layout$chunk_size else 0
    sum(task$length) + cells * layout$type$width + decoded_at_once
  }, 0)
  split(as.list(tasks), as.integer(cumsum(sizes) %/% max_batch_bytes))
}

result_cells <- function(task, shape) {
  # The task's first axes may be ones that were selected away.
  axes <- utils::tail(task$axes, length(shape))
  outer_sum(c(1, Map(function(axis, stride) (axis$at - 1) * stride, axes, strides_of(shape))))
}

# Returns for each task the bytes of its cells, as they are stored.
read_stored <- function(recipe, variable, tasks, layouts, seen) {
  column <- function(name) unlist(lapply(tasks, function(task) task[[name]]))
  owner <- rep(seq_along(tasks), vapply(tasks, function(task) length(task$offset), 0L))
  chunks <- read_sources(recipe, column("source")[owner], column("offset"), column("length"), seen)
  refuse_chunk <- function(task, fault) {
    cause <- sprintf("a chunk of '%s' is damaged: %s", variable$name, fault)
    refuse_source(source_locations(recipe, task$source), cause, "Replace the file, and run cb_update().")
  }

  prepare <- function(task, bytes) {
    layout <- layouts[[task$layout]]
    if (layout$needs_r) {
      is_written <- task$length > 0
      bytes[is_written] <- withCallingHandlers(
        Map(undo_codecs, bytes[is_written], task$mask[is_written], list(layout)),
        error = function(error) if (!inherits(error, "chunkbook_error")) refuse_chunk(task, conditionMessage(error))
      )
      layout$codecs <- list()
    }
    c(task[c("axes", "mask")], layout[c("codecs", "fill", "chunk_size", "capacity")], list(bytes = bytes))
  }
  stored <- .Call(C_gather, Map(prepare, tasks, split(chunks, owner)), getOption("chunkbook.threads", 2))
  for (i in which(vapply(stored, is.character, TRUE))) {
    refuse_chunk(tasks[[i]], stored[[i]])
  }
  stored
}

# From stored bytes to the variable's own values.
to_variable <- function(bytes, layout, variable) {
  if (variable$is_char) {
    return(as.character(bytes))
  }
  values <- from_bytes(bytes, layout$type)
  if (!isTRUE(variable$unpack)) {
    return(values)
  }
  values <- unpack(values, layout$type, layout$packing)
  if (is.null(variable[["time"]])) {
    return(values)
  }
  recount_times(values, layout$time_units, variable$time, variable$name)
}
