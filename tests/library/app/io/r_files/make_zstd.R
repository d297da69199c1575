# Needs R 4.5 or later: Rscript make_zstd.R
saveRDS(readRDS("matrix.rds"), "zstd.rds", compress = "zstd")
