# Run from the top of the repository: lint the R code, and check the package. Any lint, warning or error fails.

options(lintr.linter_file = normalizePath("r/.lintr"))
scripts <- lapply(c("r/tools", "benchmarks", "tests/support"), lintr::lint_dir)
lints <- c(lintr::lint_package("r"), unlist(scripts, recursive = FALSE))
if (length(lints) > 0) {
  print(structure(lints, class = "lints"))
  quit(status = 1)
}

package <- normalizePath("r")
Sys.setenv(
  CHUNKBOOK_CONFORMANCE = normalizePath("conformance/cases"),
  CHUNKBOOK_USE_ZLIB = "yes",
  "_R_CHECK_SYSTEM_CLOCK_" = "false"
)
unlink("build/r-check", recursive = TRUE)
dir.create("build/r-check")
setwd("build/r-check")

# R CMD check looks a package's dependencies up in the repositories. An empty local one keeps it off the network.
dir.create("repository/src/contrib", recursive = TRUE)
file.create("repository/src/contrib/PACKAGES")
repository <- paste0("file://", normalizePath("repository"))
writeLines(sprintf("options(repos = c(CRAN = %s))", deparse(repository)), "profile.R")
Sys.setenv(R_PROFILE_USER = normalizePath("profile.R"))

stopifnot(tools::Rcmd(c("build", shQuote(package))) == 0)
status <- tools::Rcmd(c("check", "--no-manual", Sys.glob("chunkbook_*.tar.gz")))
has_warnings <- any(grepl("^Status: .*WARNING", readLines("chunkbook.Rcheck/00check.log")))
quit(status = as.integer(status != 0 || has_warnings))
