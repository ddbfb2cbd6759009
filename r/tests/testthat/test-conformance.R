folders <- list.dirs(Sys.getenv("CHUNKBOOK_CONFORMANCE"), recursive = FALSE)

test_that("the conformance cases are at hand", {
  skip_if(Sys.getenv("CHUNKBOOK_CONFORMANCE") == "", "CHUNKBOOK_CONFORMANCE does not name the repository's cases")
  expect_gt(length(folders), 20)
})

for (folder in folders) {
  test_that(paste("the case", basename(folder), "gives what is expected"), expect_case(folder))
}
