# A cb_dataset is a list of an opened `recipe`, a `group`, the `selection` and the `chosen` variables. The selection
# has the cells, counted from 0, of each dimension that has been cut, by its path.

#' Open a recipe
#'
#' Opening reads the recipe's structure, and none of the data. `names()` of the result gives its data variables, and
#' `dim()` the lengths of its dimensions, in the order that the arrays of [cb_read()] have.
#'
#' @param recipe The path of a recipe, or its `http://`, `https://` or `s3://` URL.
#' @param group The path of a group. [cb_groups()] lists them.
#' @param storage_options A list of settings for web servers and buckets. See below.
#' @param allow_local Whether a recipe from a URL may read files on this computer. Allow that only if you trust it.
#' @return A `cb_dataset`.
#'
#' @section Logins and keys:
#' A web server's login is taken from `~/.netrc`, or from the options `bearer_token`, or `username` and `password`.
#' Since a recipe can name any host, you must say which host they are for, unless it is the recipe's own:
#' `list("https://host" = list(bearer_token = "..."))`. NASA's Earthdata login host gets them too, as does one that you
#' name in `login_host`.
#'
#' Keys for S3 are taken from the options `access_key_id`, `secret_access_key` and `session_token`, from AWS's
#' environment variables, or from the `profile` in `~/.aws`. Without any, requests are anonymous. `endpoint`, `region`,
#' `requester_pays` and `anonymous` are options too, and so are `timeout` in seconds, `retries` and `max_requests`.
#'
#' @examples
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' sst
#' names(sst)
#' dim(sst)
#' @export
cb_open <- function(recipe, group = "/", storage_options = list(), allow_local = FALSE) {
  if (!is_string(recipe) || !is_string(group)) {
    refuse_usage("recipe and group must each be one string")
  }
  loaded <- load_recipe(absolute_location(recipe), storage_options, isTRUE(allow_local))
  group <- sub("(.)/$", "\\1", child("/", group))
  if (!group %in% names(loaded$spec$groups)) {
    remedy <- sprintf("It has %s.", quoted(names(loaded$spec$groups)))
    refuse_usage(sprintf("the recipe has no group '%s'", group), remedy)
  }
  structure(list(recipe = loaded, group = group, selection = list(), chosen = NULL), class = "cb_dataset")
}

#' Groups and attributes
#'
#' @param x A dataset from [cb_open()].
#' @param name The name of a variable. Without one, you get the attributes of the group.
#' @return `cb_groups()` returns the paths of all groups in the recipe. `cb_attrs()` returns a named list. It has the
#'   packing too, which [cb_read()] has already applied.
#' @examples
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' cb_attrs(sst, "sst")$units
#' cb_groups(sst)
#' @export
cb_attrs <- function(x, name = NULL) {
  check_dataset(x)
  if (is.null(name)) {
    return(parse_attributes(x$recipe$spec$groups[[x$group]]$attributes))
  }
  attributes_of(x$recipe, variable_path(x, name))
}

#' @rdname cb_attrs
#' @export
cb_groups <- function(x) {
  check_dataset(x)
  names(x$recipe$spec$groups)
}

#' @export
names.cb_dataset <- function(x) {
  leaf(data_paths(x))
}

#' @export
dim.cb_dataset <- function(x) {
  dimensions <- rev(all_dimensions(x))
  stats::setNames(lengths(cells_of(x, dimensions)), leaf(dimensions))
}

check_dataset <- function(x) {
  if (!inherits(x, "cb_dataset")) {
    refuse_usage("x must be a dataset", "Open a recipe with cb_open() first.")
  }
  invisible(x)
}

group_paths <- function(x) {
  paths <- as.character(names(x$recipe$spec$variables))
  paths[parent(paths) == x$group]
}

data_paths <- function(x) {
  x$chosen %||% setdiff(group_paths(x), describing_paths(x$recipe))
}

# The dimensions in C order. Those of the variable that has the most come first.
all_dimensions <- function(x) {
  paths <- c(data_paths(x), if (is.null(x$chosen)) group_paths(x))
  each <- lapply(paths, dimensions_of, recipe = x$recipe)
  as.character(unique(unlist(each[order(-lengths(each))])))
}

# A list of the selected cells of each dimension.
cells_of <- function(x, dimensions) {
  lapply(dimensions, function(path) x$selection[[path]] %||% (seq_len(dimension_size(x$recipe, path)) - 1))
}

# Without a name, it is the only data variable.
variable_path <- function(x, name) {
  if (is.null(name) && length(data_paths(x)) == 1) {
    return(data_paths(x))
  }
  path <- if (is_string(name)) find_nearby(x$recipe, child(x$group, "."), name)
  if (is.null(path)) {
    cause <- if (is_string(name)) sprintf("there is no variable '%s'", name) else "give the name of one variable"
    remedy <- if (length(data_paths(x)) > 0) paste("The data variables are", quoted(names(x))) else "See cb_groups()"
    refuse_usage(cause, paste0(remedy, "."))
  }
  path
}
