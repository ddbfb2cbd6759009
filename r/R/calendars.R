# The calendars of the CF conventions. Days are counted from 1 January 1970 of the same calendar.

calendar_aliases <- c(gregorian = "standard", "365_day" = "noleap", "366_day" = "all_leap")
mean_year_lengths <- c(
  standard = 365.2425, proleptic_gregorian = 365.2425, julian = 365.25, noleap = 365, all_leap = 366, "360_day" = 360
)
days_before_month <- cumsum(c(0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30))
first_gregorian_day <- -141427 # 15 October 1582
julian_lag_in_1970 <- 13

calendar_name <- function(text) {
  name <- tolower(trimws(text))
  if (name %in% names(calendar_aliases)) {
    return(calendar_aliases[[name]])
  }
  if (nzchar(name)) name else "standard"
}

# In this function and the next, the year before 1 is 0, and the calendar is not the mixed one.
days_before_year <- function(year, calendar) {
  leap_days <- function(until) {
    switch(calendar,
      proleptic_gregorian = until %/% 4 - until %/% 100 + until %/% 400,
      julian = until %/% 4,
      all_leap = until,
      0 * until
    )
  }
  (if (calendar == "360_day") 360 else 365) * (year - 1970) + leap_days(year - 1) - leap_days(1969)
}

first_of_month <- function(year, month, calendar) {
  start <- days_before_year(year, calendar)
  if (calendar == "360_day") {
    return(start + 30 * (month - 1))
  }
  is_leap <- days_before_year(year + 1, calendar) - start == 366
  start + days_before_month[month] + (is_leap & month > 2)
}

# A day past the end of its month runs on into the next. `is_real_date()` tells.
days_from_date <- function(year, month, day, calendar) {
  if (calendar == "standard") {
    gregorian <- days_from_date(year, month, day, "proleptic_gregorian")
    julian <- days_from_date(year, month, day, "julian") + julian_lag_in_1970
    return(ifelse(gregorian >= first_gregorian_day, gregorian, julian))
  }
  if (calendar == "julian") {
    year <- ifelse(year < 0, year + 1, year)
  }
  first_of_month(year, month, calendar) + day - 1
}

# Returns a list of the `year`, `month` and `day`.
date_from_days <- function(days, calendar) {
  if (calendar == "standard") {
    gregorian <- date_from_days(days, "proleptic_gregorian")
    julian <- date_from_days(days - julian_lag_in_1970, "julian")
    return(Map(function(new, old) ifelse(days >= first_gregorian_day, new, old), gregorian, julian))
  }
  year <- 1970 + floor(days / mean_year_lengths[[calendar]])
  year <- ifelse(days_before_year(year, calendar) > days, year - 1, year)
  year <- ifelse(days_before_year(year + 1, calendar) <= days, year + 1, year)
  month <- rep(1, length(days))
  for (later in 2:12) {
    month[which(first_of_month(year, later, calendar) <= days)] <- later
  }
  day <- days - first_of_month(year, month, calendar) + 1
  if (calendar == "julian") {
    year <- ifelse(year <= 0, year - 1, year)
  }
  list(year = year, month = month, day = day)
}

is_real_date <- function(year, month, day, calendar) {
  month[!month %in% 1:12] <- NA
  again <- date_from_days(days_from_date(year, month, day, calendar), calendar)
  (again$year == year & again$month == month & again$day == day) %in% TRUE
}
