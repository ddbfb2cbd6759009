# Fetching byte ranges from web servers and S3, many at once.
#
# A request is a list with a `location`, an `offset` and a `length`. Redirects are followed here and not by libcurl,
# so that each host gets only its own login.

max_redirects <- 10
max_page_bytes <- 2^20
connections <- new.env()

# Returns a list with the `bytes` and the file's `stamp` for each request. Bytes past the end of a file are left out.
fetch_urls <- function(access, requests) {
  places <- place_of(vapply(requests, function(request) request$location, ""))
  # One request goes ahead to each new place, so that logging in or finding a bucket's region is done once.
  goes_ahead <- !duplicated(places) & !places %in% access$visited
  results <- vector("list", length(requests))
  results[goes_ahead] <- fetch_until_done(access, requests[goes_ahead])
  access$visited <- union(access$visited, places)
  results[!goes_ahead] <- fetch_until_done(access, requests[!goes_ahead])
  results
}

fetch_until_done <- function(access, requests) {
  requests <- lapply(requests, c, list(redirects = 0, failures = 0, wait = 0))
  pending <- seq_along(requests)
  while (length(pending) > 0) {
    Sys.sleep(max(vapply(requests[pending], function(request) request$wait, 0)))
    responses <- send_all(access, requests[pending])
    requests[pending] <- Map(after_response, requests[pending], responses, list(access))
    pending <- which(vapply(requests, function(request) is.null(request$result), TRUE))
  }
  lapply(requests, function(request) request$result)
}

# Connections are kept between calls, but a forked process must not use its parent's.
connection_pool <- function(access) {
  key <- as.character(Sys.getpid())
  if (is.null(connections[[key]])) {
    connections[[key]] <- curl::new_pool()
  }
  most <- max(1, access$general$max_requests)
  curl::multi_set(total_con = most, host_con = most, pool = connections[[key]])
  connections[[key]]
}

# Returns curl's response to each request, or its message where there was none.
send_all <- function(access, requests) {
  pool <- connection_pool(access)
  on.exit(lapply(curl::multi_list(pool), curl::multi_cancel))
  responses <- new.env()
  numbers <- as.character(seq_along(requests))
  send <- function(request, number) {
    keep <- function(response) assign(number, response, envir = responses)
    force(number)
    curl::multi_add(new_request_handle(access, request), done = keep, fail = keep, pool = pool)
  }
  Map(send, requests, numbers)
  curl::multi_run(pool = pool)
  mget(numbers, envir = responses)
}

new_request_handle <- function(access, request) {
  if (is.null(request$redirected_to) && startsWith(request$location, "s3://")) {
    target <- s3_request(access, request$location)
  } else {
    url <- gsub(" ", "%20", request$redirected_to %||% request$location, fixed = TRUE)
    headers <- c(Authorization = authorization(access, url, request$location), Cookie = cookie_header(access, url))
    target <- list(url = url, headers = headers)
  }
  timeout <- ceiling(options_for(access, request$location)$timeout)
  handle <- curl::new_handle(
    url = target$url, followlocation = FALSE, netrc = 0, accept_encoding = "identity", http_content_decoding = FALSE,
    connecttimeout = timeout, low_speed_time = timeout, low_speed_limit = 1,
    maxfilesize_large = request$length + max_page_bytes
  )
  curl::handle_setopt(handle, .list = as.list(target$curl_options))
  range <- sprintf("bytes=%.0f-%.0f", request$offset, request$offset + request$length - 1)
  curl::handle_setheaders(handle, .list = as.list(c(Range = range, target$headers)))
  handle
}

# Returns the request with its `result`, or as it is to be sent next. Raises an error if there is no hope for it.
after_response <- function(request, response, access) {
  if (is.character(response)) {
    if (inherits(response, "curl_error_filesize_exceeded")) {
      refuse_source(request$location, "its server does not send byte ranges", "Download the files.", "unavailable")
    }
    return(to_retry(request, access, sub("\\s*(\\[|\n).*", "", response)))
  }
  status <- response$status_code
  headers <- curl::parse_headers_list(response$headers)
  keep_cookies(access, response$url, headers)
  if (status %in% c(200, 206, 416)) {
    request$result <- range_in(request, response, headers)
    return(if (is.null(request$result)) to_retry(request, access, "its server sent other bytes") else request)
  }
  if (startsWith(request$location, "s3://") && learn_region(access, request$location, headers)) {
    return(request)
  }
  if (status %in% c(301, 302, 303, 307, 308) && !is.null(headers[["location"]])) {
    return(to_redirect(request, join_url(response$url, headers[["location"]])))
  }
  if (status %in% c(408, 429) || status >= 500) {
    return(to_retry(request, access, paste("its server answered", status), headers[["retry-after"]]))
  }
  refuse_status(request$location, status)
}

to_retry <- function(request, access, cause, retry_after = NULL) {
  if (request$failures >= options_for(access, request$location)$retries) {
    refuse_source(request$location, cause, "Try again later.", "unavailable")
  }
  asked <- if (isTRUE(grepl("^[0-9]+$", retry_after))) as.numeric(retry_after)
  request$wait <- min(30, max(asked, 0.1 * 2^request$failures))
  request$failures <- request$failures + 1
  request$redirects <- 0
  request$redirected_to <- NULL
  request
}

login_remedy <- "Give a login or keys in storage_options, or a login in ~/.netrc. See ?cb_open."

to_redirect <- function(request, url) {
  if (!grepl("^https?://", url, ignore.case = TRUE)) {
    refuse_source(request$location, "its server redirects to something that is not on the web", kind = "unavailable")
  }
  if (request$redirects >= max_redirects) {
    refuse_source(request$location, "its server redirects without end", login_remedy, "unavailable")
  }
  request$redirected_to <- url
  request$redirects <- request$redirects + 1
  request$wait <- 0
  request
}

refuse_status <- function(location, status) {
  if (status %in% c(404, 410)) {
    refuse_source(location, "no such file", missing_remedy, "not_found")
  }
  remedy <- if (status %in% c(401, 403)) login_remedy else "Check the URL."
  refuse_source(location, paste("its server answered", status), remedy, "unavailable")
}

# The bytes that were asked for and the file's stamp, or NULL if the response has other bytes.
range_in <- function(request, response, headers) {
  bytes <- response$content
  stamp <- list(size = length(bytes), modified = as.numeric(response$modified), etag = headers[["etag"]] %||% "")
  if (response$status_code == 416) {
    return(list(bytes = raw(), stamp = list(size = 0, modified = NA, etag = "")))
  }
  if (response$status_code == 200) {
    if (length(grepRaw("<html", utils::head(bytes, 512), ignore.case = TRUE)) > 0) {
      refuse_source(request$location, "its server sent a web page in its place", login_remedy, "unavailable")
    }
    return(list(bytes = slice(bytes, request$offset, request$length), stamp = stamp))
  }
  content_range <- headers[["content-range"]] %||% ""
  numbers <- as.numeric(regmatches(content_range, gregexpr("[0-9]+", content_range))[[1]])
  stamp$size <- numbers[3]
  expected <- min(request$length, stamp$size - request$offset, na.rm = TRUE)
  if (isTRUE(numbers[1] == request$offset) && length(bytes) == expected) {
    list(bytes = bytes, stamp = stamp)
  }
}
