# CF time units. A clock has the `tick` of its unit and its `epoch`, both in seconds, and its `calendar`.

day_seconds <- 86400
unit_seconds <- c(
  day = day_seconds, d = day_seconds, hour = 3600, h = 3600, hr = 3600, minute = 60, min = 60, second = 1, s = 1,
  sec = 1, millisecond = 1e-3, ms = 1e-3, msec = 1e-3, microsecond = 1e-6, us = 1e-6, nanosecond = 1e-9, ns = 1e-9
)
time_units_pattern <- paste0(
  "(?i)^\\s*(?<unit>\\w+)\\s+since\\s+(?<year>[+-]?\\d{1,5})(?:-(?<month>\\d\\d?)(?:-(?<day>\\d\\d?))?)?",
  "(?:(?:T|_|\\s+)(?<hour>\\d\\d?)(?::(?<minute>\\d\\d?)(?::(?<second>\\d\\d?(?:\\.\\d*)?))?)?)?\\s*(?:Z|UTC|GMT)?",
  "(?:\\s*(?<sign>[+-]|(?<=\\s))(?<zone_hour>\\d\\d?)(?::?(?<zone_minute>\\d\\d))?)?\\s*$"
)

# The named groups of a pattern in one string, or NULL if it does not match. An absent group is "".
match_fields <- function(pattern, text) {
  found <- regexpr(pattern, text, perl = TRUE)
  if (found == -1) {
    return(NULL)
  }
  starts <- attr(found, "capture.start")
  as.list(stats::setNames(substring(text, starts, starts + attr(found, "capture.length") - 1), colnames(starts)))
}

number_or <- function(text, default) {
  if (nzchar(text)) as.numeric(text) else default
}

# The seconds in a unit such as "Days" or "hr", or NA if it has no fixed length.
tick_of <- function(unit, calendar = "standard") {
  lengths <- c(unit_seconds, month = if (calendar == "360_day") 30 * day_seconds)
  unit <- tolower(unit)
  unname(lengths[if (unit %in% names(lengths)) unit else sub("s$", "", unit)])
}

# Returns NULL for units that are no times, or that the format's grammar does not cover.
parse_clock <- function(units, calendar) {
  calendar <- calendar_name(calendar)
  fields <- match_fields(time_units_pattern, units)
  if (is.null(fields) || !calendar %in% names(mean_year_lengths)) {
    return(NULL)
  }
  has_zone_but_no_time <- nzchar(fields$zone_hour) && fields$sign == "" && fields$hour == ""
  tick <- tick_of(fields$unit, calendar)
  local <- seconds_of_fields(fields, calendar)
  if (has_zone_but_no_time || is.na(tick) || is.na(local)) {
    return(NULL)
  }
  zone <- 3600 * number_or(fields$zone_hour, 0) + 60 * number_or(fields$zone_minute, 0)
  list(tick = tick, epoch = if (fields$sign == "-") local + zone else local - zone, calendar = calendar)
}

# The instant that fields from `year` to `second` name, or NA if the calendar has no such date.
seconds_of_fields <- function(fields, calendar) {
  date <- list(as.numeric(fields$year), number_or(fields$month, 1), number_or(fields$day, 1), calendar)
  time <- vapply(fields[c("hour", "minute", "second")], number_or, 0, default = 0)
  if (!do.call(is_real_date, date) || any(time >= c(25, 60, 61))) {
    return(NA_real_)
  }
  do.call(days_from_date, date) * day_seconds + sum(time * c(3600, 60, 1))
}

# The clock of a variable, or NULL if it holds no times. Bounds without units have those of their coordinate.
clock_of <- function(recipe, variable) {
  attributes <- variable$attributes
  owner <- bounds_owners(recipe)[variable$path]
  if (!is.na(owner)) {
    attributes <- utils::modifyList(attributes_of(recipe, owner), attributes)
  }
  parse_clock(text_attribute(attributes, "units"), text_attribute(attributes, "calendar"))
}

decode_times <- function(values, clock) {
  seconds <- round(values * clock$tick + clock$epoch, 6)
  is_gregorian <- clock$calendar == "proleptic_gregorian" ||
    (clock$calendar == "standard" && all(seconds >= first_gregorian_day * day_seconds, na.rm = TRUE))
  if (is_gregorian) .POSIXct(seconds, "UTC") else new_time(seconds, clock$calendar)
}

# From the units of one source to the `time` of a variable whose sources differ in theirs.
recount_times <- function(values, units, time, name) {
  source <- parse_clock(units %||% "", time$calendar)
  target <- parse_clock(time$units, time$calendar)
  if (is.null(source) || is.null(target)) {
    refuse_unsupported(sprintf("the times of '%s' cannot be counted from '%s'", name, units %||% ""))
  }
  round(values * round(source$tick / target$tick) + round((source$epoch - target$epoch) / target$tick))
}
