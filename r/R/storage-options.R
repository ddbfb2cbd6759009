# Storage options, and the host or bucket that each is for.

login_keys <- c("bearer_token", "username", "password")
number_defaults <- list(timeout = 30, retries = 5, max_requests = 32)
storage_keys <- c(
  login_keys, names(number_defaults), "login_host", "anonymous",
  "access_key_id", "secret_access_key", "session_token", "endpoint", "region", "profile", "requester_pays"
)

# Returns an environment, since it also gathers the cookies and regions that servers tell of.
#
# A login without a place is for the host of `recipe` alone. Otherwise a stranger's recipe could collect it.
new_access <- function(storage_options, recipe) {
  has_place <- vapply(storage_options, is.list, TRUE)
  general <- checked_options(storage_options[!has_place])
  by_place <- lapply(storage_options[has_place], checked_options)
  names(by_place) <- place_from_user(names(by_place))

  login <- general[names(general) %in% login_keys]
  if (is_url(recipe)) {
    place <- place_of(recipe)
    by_place[[place]] <- utils::modifyList(login, by_place[[place]] %||% list())
  } else if (length(login) > 0) {
    refuse_usage(
      "a login needs the host that it is for, since a recipe can name any host",
      'Give it as storage_options = list("https://host" = list(bearer_token = "...")).'
    )
  }
  general <- utils::modifyList(number_defaults, general[!names(general) %in% login_keys])
  list2env(list(general = general, by_place = by_place, cookies = list(), regions = list(), visited = character()))
}

checked_options <- function(options) {
  options <- as.list(options)
  if (length(options) > 0 && (is.null(names(options)) || !all(names(options) %in% storage_keys))) {
    refuse_usage("storage_options has a key that is not known", paste0("The keys are ", quoted(storage_keys), "."))
  }
  for (key in names(options)) {
    value <- options[[key]]
    if (length(value) != 1 || is.na(value) || grepl("[[:cntrl:]]", value)) {
      refuse_usage(sprintf("the storage option %s must be one value, without line breaks", key))
    }
    if (key %in% names(number_defaults) && !(is.numeric(value) && value >= 0)) {
      refuse_usage(sprintf("the storage option %s must be a positive number", key))
    }
  }
  options
}

# A bare host name means https.
place_from_user <- function(text) {
  place_of(ifelse(is_url(text), text, paste0("https://", text)))
}

options_for <- function(access, url) {
  own <- access$by_place[[place_of(url)]]
  options <- access$general
  options[names(own)] <- own
  options
}

is_yes <- function(value) {
  isTRUE(tolower(value) %in% c("1", "true", "yes"))
}
