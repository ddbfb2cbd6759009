# Which login and cookies a web server gets.

earthdata_login_hosts <- c("https://urs.earthdata.nasa.gov", "https://uat.urs.earthdata.nasa.gov")

# The Authorization header for `url`, or NULL. `location` is where the file is, which differs after a redirect.
#
# Each host gets only its own login, except that the login host of the file's host gets that of the file's host.
authorization <- function(access, url, location) {
  options <- options_for(access, url)
  if (is_yes(options$anonymous)) {
    return(NULL)
  }
  file_options <- options_for(access, location)
  login_hosts <- if (is.null(file_options$login_host)) earthdata_login_hosts else file_options$login_host
  is_login_host <- place_of(url) %in% place_from_user(login_hosts) && !is_yes(file_options$anonymous)
  lent <- if (is_login_host) login_header(file_options)
  login_header(options) %||% lent %||% login_header(netrc_login(access, url))
}

login_header <- function(login) {
  if (!is.null(login$bearer_token)) {
    return(paste("Bearer", login$bearer_token))
  }
  if (!is.null(login$username)) {
    return(paste("Basic", to_base64(charToRaw(enc2utf8(paste0(login$username, ":", login$password))))))
  }
  NULL
}

# A recipe can name any host. So the `default` entry is not used, and a recipe cannot choose plain HTTP.
netrc_login <- function(access, url) {
  path <- path.expand(Sys.getenv("NETRC", "~/.netrc"))
  if (!file.exists(path)) {
    return(NULL)
  }
  place <- place_of(url)
  host <- sub(":[0-9]+$", "", sub(".*//", "", place))
  is_this_machine <- host %in% c("localhost", "127.0.0.1", "[::1]")
  if (startsWith(place, "https:") || is_this_machine || place %in% names(access$by_place)) {
    read_netrc(path)[[host]]
  }
}

read_netrc <- function(path) {
  lines <- grep("^\\s*#", readLines(path, warn = FALSE), invert = TRUE, value = TRUE)
  words <- unlist(regmatches(lines, gregexpr('"[^"]*"|\\S+', lines, perl = TRUE)))
  words <- sub('^"(.*)"$', "\\1", words)
  fields <- c(login = "username", user = "username", password = "password", account = "account")
  logins <- list()
  host <- NULL
  while (length(words) >= 2) {
    taken <- 2
    if (words[1] == "machine") {
      host <- tolower(words[2])
      logins[[host]] <- list()
    } else if (words[1] %in% names(fields) && !is.null(host)) {
      logins[[host]][[fields[[words[1]]]]] <- words[2]
    } else {
      host <- NULL
      taken <- 1
    }
    words <- words[-seq_len(taken)]
  }
  logins
}

# A cookie goes back only to the very place that set it.
keep_cookies <- function(access, url, headers) {
  place <- place_of(url)
  for (cookie in headers[names(headers) == "set-cookie"]) {
    pair <- sub(";.*", "", cookie)
    cookies <- access$cookies[[place]]
    cookies[sub("=.*", "", pair)] <- pair
    access$cookies[[place]] <- cookies
  }
}

cookie_header <- function(access, url) {
  cookies <- access$cookies[[place_of(url)]]
  if (length(cookies) > 0) paste(cookies, collapse = "; ")
}
