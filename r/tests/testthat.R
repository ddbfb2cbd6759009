library(testthat)
library(chunkbook)

test_check("chunkbook")
