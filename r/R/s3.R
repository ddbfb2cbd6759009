# From an s3:// URL to a request that libcurl signs. Only keys that are written down are used: nothing asks a
# metadata address for any.

s3_request <- function(access, location) {
  settings <- s3_settings(access, location)
  bucket <- sub("^s3://", "", place_of(location))
  if (!grepl("^[A-Za-z0-9._-]+$", bucket)) {
    refuse_source(location, "has no valid bucket name")
  }
  key <- escape_path(curl::curl_unescape(sub("^s3://[^/]*/?", "", location)))
  if (!is.null(settings$endpoint)) {
    url <- paste(sub("/+$", "", settings$endpoint), bucket, key, sep = "/")
  } else if (grepl(".", bucket, fixed = TRUE)) { # Amazon's certificate does not cover a host with further dots
    url <- sprintf("https://s3.%s.amazonaws.com/%s/%s", settings$region, bucket, key)
  } else {
    url <- sprintf("https://%s.s3.%s.amazonaws.com/%s", bucket, settings$region, key)
  }
  if (is_yes(settings$anonymous) || is.null(settings$access_key_id)) {
    return(list(url = url))
  }
  list(
    url = url,
    headers = c(
      "x-amz-content-sha256" = "UNSIGNED-PAYLOAD",
      "x-amz-security-token" = settings$session_token,
      "x-amz-request-payer" = if (is_yes(settings$requester_pays)) "requester"
    ),
    curl_options = list(
      aws_sigv4 = sprintf("aws:amz:%s:s3", settings$region),
      httpauth = 128, # CURLAUTH_AWS_SIGV4
      username = settings$access_key_id,
      password = settings$secret_access_key %||% ""
    )
  )
}

# The storage options come first, then the environment, then the profile. A profile that is named in the options comes
# before the environment. All three keys are taken from the same one of these.
s3_settings <- function(access, location) {
  given <- options_for(access, location)
  profile <- aws_profile(given$profile %||% Sys.getenv("AWS_PROFILE", "default"))
  if (!is.null(given$profile) && is.null(given$access_key_id) && is.null(profile$access_key_id)) {
    refuse_usage(
      sprintf("the AWS profile '%s' has no keys written down", given$profile),
      "Get keys with `aws configure export-credentials`, and give them as storage options."
    )
  }
  origins <- list(given, if (!is.null(given$profile)) profile, aws_environment(), profile)
  first_with <- function(name) Find(function(origin) !is.null(origin[[name]]), origins)

  keys <- c("access_key_id", "secret_access_key", "session_token")
  given[keys] <- lapply(keys, function(name) first_with("access_key_id")[[name]])
  given$endpoint <- first_with("endpoint")$endpoint
  given$region <- access$regions[[place_of(location)]] %||% first_with("region")$region %||% "us-east-1"
  given
}

aws_environment <- function() {
  variables <- c(
    access_key_id = "AWS_ACCESS_KEY_ID", secret_access_key = "AWS_SECRET_ACCESS_KEY",
    session_token = "AWS_SESSION_TOKEN", endpoint = "AWS_ENDPOINT_URL_S3", endpoint = "AWS_ENDPOINT_URL",
    region = "AWS_REGION", region = "AWS_DEFAULT_REGION"
  )
  values <- stats::setNames(Sys.getenv(variables), names(variables))
  as.list(values[nzchar(values)])
}

aws_profile <- function(name) {
  settings <- c(
    ini_section(Sys.getenv("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), name),
    ini_section(Sys.getenv("AWS_CONFIG_FILE", "~/.aws/config"), c(name, paste("profile", name)))
  )
  stats::setNames(settings, gsub("^aws_|_url$", "", names(settings)))
}

ini_section <- function(path, titles) {
  lines <- if (file.exists(path)) trimws(readLines(path, warn = FALSE)) else character()
  is_title <- startsWith(lines, "[")
  title_of_line <- c("", gsub("[][]", "", lines[is_title]))[cumsum(is_title) + 1]
  pairs <- lines[title_of_line %in% titles & grepl("^\\w+\\s*=", lines)]
  stats::setNames(as.list(sub("^[^=]*=\\s*", "", pairs)), sub("\\s*=.*", "", pairs))
}

# Notes the region that S3 says a bucket is in. Returns whether that is news, so that asking again may work.
learn_region <- function(access, location, headers) {
  region <- headers[["x-amz-bucket-region"]]
  is_news <- isTRUE(grepl("^[a-z0-9-]+$", region)) && !identical(region, access$regions[[place_of(location)]])
  if (is_news) {
    access$regions[[place_of(location)]] <- region
  }
  is_news
}
