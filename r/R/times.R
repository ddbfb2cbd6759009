#' Times in calendars that R lacks
#'
#' Times are read as `POSIXct` in UTC wherever R's calendar gives them their true dates. In the calendars `noleap`,
#' `all_leap`, `360_day` and `julian`, and before 15 October 1582 in the standard one, they have the class `cb_time`.
#'
#' A `cb_time` prints as a date. It can be subset, and compared with another one, with a `Date`, or with text such as
#' `"2001-02-30"`. `as.Date()` and `as.POSIXct()` give the date of the same name, and stop if R has none. Times that
#' join it through `c()`, `rbind()` or an assignment likewise keep their dates, and take its calendar.
#'
#' @param x A `cb_time`.
#' @param format Any text with `%Y`, `%m`, `%d`, `%H`, `%M` and `%S`. By default the time of day is shown if any time
#'   has one.
#' @param ... Not used.
#' @return `format()` returns text.
#' @examples
#' model <- cb_open(system.file("extdata", "model.recipe", package = "chunkbook"))
#' time <- cb_read(model, "time")
#' time
#' format(time[time >= "2001-02-30"], "%d/%m")
#' @name cb_time
#' @export
format.cb_time <- function(x, format = NULL, ...) {
  seconds <- round(as.numeric(x))
  of_day <- seconds %% day_seconds
  format <- format %||% if (any(of_day > 0, na.rm = TRUE)) "%Y-%m-%d %H:%M:%S" else "%Y-%m-%d"
  date <- date_from_days(seconds %/% day_seconds, attr(x, "calendar"))
  fields <- list(
    "%Y" = sprintf("%04.0f", date$year), "%m" = date$month, "%d" = date$day,
    "%H" = of_day %/% 3600, "%M" = of_day %/% 60 %% 60, "%S" = of_day %% 60
  )
  fields[-1] <- lapply(fields[-1], sprintf, fmt = "%02.0f")
  parts <- regmatches(format, gregexpr("%.|[^%]+", format))[[1]]
  if (!all(parts %in% names(fields) | !startsWith(parts, "%"))) {
    refuse_usage(sprintf("cannot format a cb_time as '%s'", format), "Use %Y, %m, %d, %H, %M and %S.")
  }
  text <- do.call(paste0, c(lapply(parts, function(part) fields[[part]] %||% part), recycle0 = TRUE))
  text[is.na(seconds)] <- NA
  structure(text, dim = dim(x))
}

new_time <- function(seconds, calendar) {
  structure(seconds, calendar = calendar, class = "cb_time")
}

is_time <- function(x) {
  inherits(x, c("POSIXct", "cb_time"))
}

calendar_of <- function(times) {
  attr(times, "calendar") %||% "proleptic_gregorian"
}

# The times with the same dates in R's calendar. They are NA where it has no such date.
namesakes <- function(times) {
  seconds <- as.numeric(times)
  date <- date_from_days(seconds %/% day_seconds, calendar_of(times))
  days <- days_from_date(date$year, date$month, date$day, "proleptic_gregorian")
  days[!is_real_date(date$year, date$month, date$day, "proleptic_gregorian")] <- NA
  .POSIXct(days * day_seconds + seconds %% day_seconds, "UTC")
}

#' @export
as.POSIXct.cb_time <- function(x, tz = "", ...) {
  same <- namesakes(x)
  lacking <- x[is.na(same) & !is.na(x)]
  if (length(lacking) > 0) {
    refuse_usage(sprintf("R's calendar has no %s", format(lacking[1])), "Use format() to get the dates as text.")
  }
  same
}

#' @export
as.Date.cb_time <- function(x, ...) {
  as.Date(as.POSIXct(x))
}

#' @export
as.character.cb_time <- function(x, ...) {
  format(x, ...)
}

#' @export
print.cb_time <- function(x, ...) {
  print(format(x), quote = FALSE)
  cat("Calendar:", attr(x, "calendar"), "\n")
  invisible(x)
}

#' @export
`[.cb_time` <- function(x, ...) {
  new_time(NextMethod(), attr(x, "calendar"))
}

#' @export
`[[.cb_time` <- `[.cb_time`

#' @export
`[<-.cb_time` <- function(x, ..., value) {
  seconds <- unclass(x)
  seconds[...] <- seconds_in(value, attr(x, "calendar"))
  new_time(seconds, attr(x, "calendar"))
}

#' @export
`[[<-.cb_time` <- `[<-.cb_time`

#' @export
c.cb_time <- function(...) {
  calendar <- attr(..1, "calendar")
  new_time(unlist(lapply(list(...), seconds_in, calendar = calendar)), calendar)
}

# The seconds that the dates of the same names have in a calendar. Bare numbers are such seconds already.
seconds_in <- function(times, calendar) {
  is_bare <- is.numeric(times) && !is.object(times)
  if (is_bare || (is_time(times) && calendar_of(times) == calendar)) {
    return(as.numeric(times))
  }
  round(as_periods(times, calendar)$start)
}

#' @export
rep.cb_time <- `[.cb_time`

#' @export
unique.cb_time <- function(x, incomparables = FALSE, ...) {
  x[!duplicated(as.numeric(x))]
}

#' @export
as.data.frame.cb_time <- as.data.frame.vector

#' @export
Summary.cb_time <- function(x, ..., na.rm = FALSE) { # nolint: object_name_linter.
  operation <- .Generic # nolint: object_usage_linter.
  if (!operation %in% c("min", "max", "range") || ...length() > 0) {
    refuse_usage("of the summaries, only min(), max() and range() of one cb_time are defined")
  }
  new_time(match.fun(operation)(as.numeric(x), na.rm = na.rm), attr(x, "calendar"))
}

#' @export
Ops.cb_time <- function(e1, e2) {
  operator <- .Generic # nolint: object_usage_linter.
  if (!operator %in% names(mirrored_comparisons)) {
    refuse_usage(sprintf("'%s' is not defined for a cb_time", operator), "as.numeric() gives seconds.")
  }
  compare_times(operator, e1, e2)
}

#' @export
chooseOpsMethod.cb_time <- function(x, y, mx, my, cl, reverse) {
  TRUE
}
