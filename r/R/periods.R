# What a user's date means. A Date, or text such as "2020-01", stands for a whole period, so that it matches the noon
# or the middle of the month at which a file has its step. A POSIXct stands for an instant.

time_tolerance <- 5e-4
mirrored_comparisons <- c("==" = "==", "!=" = "!=", "<" = ">", "<=" = ">=", ">" = "<", ">=" = "<=")
period_pattern <- paste0(
  "^\\s*(?<year>-?\\d{4})(?:-(?<month>\\d\\d?)(?:-(?<day>\\d\\d?)",
  "(?:[T ](?<hour>\\d\\d?)(?::(?<minute>\\d\\d)(?::(?<second>\\d\\d(?:\\.\\d+)?))?)?Z?)?)?)?\\s*$"
)

# Returns the `start` of each period, and its `end`, which is not part of it, in seconds of the calendar.
as_periods <- function(given, calendar) {
  if (inherits(given, "POSIXlt")) {
    given <- as.POSIXct(given)
  }
  if (is_time(given) && calendar_of(given) == calendar) {
    return(list(start = as.numeric(given) - time_tolerance, end = as.numeric(given) + time_tolerance))
  }
  edges <- vapply(times_as_text(given), period_of_text, c(0, 0), calendar = calendar, USE.NAMES = FALSE)
  list(start = edges[1, ] - time_tolerance, end = edges[2, ] - time_tolerance)
}

times_as_text <- function(given) {
  if (is_time(given)) {
    return(format(new_time(as.numeric(given), calendar_of(given)), "%Y-%m-%d %H:%M:%S"))
  }
  if (inherits(given, "Date")) {
    return(format(new_time(floor(as.numeric(given)) * day_seconds, "proleptic_gregorian")))
  }
  if (!is.character(given) && !all(is.na(given))) {
    refuse_usage("times cannot be compared with numbers", 'Give a Date, a POSIXct, or text such as "2020-01-31".')
  }
  as.character(given)
}

period_of_text <- function(text, calendar) {
  if (is.na(text)) {
    return(c(NA_real_, NA_real_))
  }
  fields <- match_fields(period_pattern, text)
  start <- if (is.null(fields)) NA else seconds_of_fields(fields, calendar)
  if (is.na(start)) {
    refuse_usage(
      sprintf("'%s' is no date of the %s calendar", text, calendar),
      'Write it as in "2020", "2020-01", "2020-01-30" or "2020-01-30 06:00".'
    )
  }
  finest <- names(fields)[max(which(nzchar(fields)))]
  if (finest %in% c("year", "month")) {
    months <- 12 * as.numeric(fields$year) + number_or(fields$month, 12)
    return(c(start, days_from_date(months %/% 12, months %% 12 + 1, 1, calendar) * day_seconds))
  }
  c(start, start + unit_seconds[[finest]])
}

# `time == day` holds all through the day, and `time <= day` until its end.
compare_times <- function(operator, left, right) {
  if (!is_time(left)) {
    return(compare_times(mirrored_comparisons[[operator]], right, left))
  }
  period <- as_periods(right, calendar_of(left))
  is_before <- as.numeric(left) < period$start
  is_after <- as.numeric(left) >= period$end
  switch(operator,
    "<" = is_before,
    ">" = is_after,
    "<=" = !is_after,
    ">=" = !is_before,
    "==" = !is_before & !is_after,
    "!=" = is_before | is_after
  )
}
