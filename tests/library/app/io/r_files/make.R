# Writes the invented files in this directory: Rscript make.R
# It needs the packages named below and the locale en_US.CP1252. See also make_zstd.R.
suppressMessages({library(SummarizedExperiment); library(edgeR); library(Matrix)})
counts <- matrix(seq(10L, 240L, 10L), 4, 6,
                 dimnames = list(paste0("gene", 1:4), paste0("s", 1:6)))
state <- factor(rep(c("tumour", "normal"), 3))
samples <- data.frame(state, row.names = colnames(counts))
symbols <- data.frame(symbol = c("A1", "B1", "C1", "D1"), row.names = rownames(counts))
assays <- list(counts = counts, doubled = 2 * counts)
ranges <- GRanges("chr1", IRanges(1:4, width = 9), symbol = symbols$symbol)
names(ranges) <- rownames(counts)

saveRDS(counts, "matrix.rds")
saveRDS(Matrix(counts, sparse = TRUE), "sparse.rds")
saveRDS(data.frame(t(counts), state, taken = as.Date("2020-01-01") + 1:6), "frame.rds")
saveRDS(1:1e9, "endless.rds")
saveRDS(DGEList(counts, group = state), "dge_list.rds")
code <- list(design = ~state, fit = function(x) x + 1)  # as DESeq2 keeps
saveRDS(SummarizedExperiment(assays, rowData = symbols, colData = samples, metadata = code),
        "summarized.rds")
saveRDS(SummarizedExperiment(list(counts), rowRanges = ranges, colData = samples), "ranged.rds")
eset <- ExpressionSet(counts, AnnotatedDataFrame(samples), AnnotatedDataFrame(symbols))
save(eset, file = "expression_set.rda", compress = "xz")

# An old ExpressionSet's environment is not hashed, and may belong to a namespace.
unhashed <- list2env(list(exprs = counts), new.env(FALSE, asNamespace("Biobase")))
saveRDS(ExpressionSet(unhashed, AnnotatedDataFrame(samples)), "old_expression_set.rds")
repeated <- data.frame(t(counts), state)
repeated$gene2 <- matrix(repeated$gene2)  # as scale() leaves a column
names(repeated)[3] <- "gene1"
saveRDS(repeated, "repeated_name.rds")
saveRDS(list(counts, as.raw(1)), "raw_bytes.rds")
saveRDS(list(m = counts, m = 2 * counts, 3 * counts, 4 * counts), "namesakes.rds")

# Sheets in another order than the matrix, whose names R has respelt.
shuffled <- c(2, 4, 6, 1, 3, 5)
sheet <- data.frame(sample = paste0("s-", 1:6), state)[shuffled, ]
dotted <- counts
colnames(dotted) <- make.names(paste0("s-", 1:6))
saveRDS(list(values = dotted, sheet = sheet), "respelt.rds")
saveRDS(list(values = counts, sheet = transform(sheet, sample = letters[1:6])), "strangers.rds")
saveRDS(list(values = Matrix(counts), sheet = samples), "dense.rds")
saveRDS(as(Matrix(counts), "TsparseMatrix"), "triplets.rds")
reordered <- ExpressionSet(counts)
pData(reordered) <- samples[shuffled, , drop = FALSE]
fData(reordered) <- symbols[4:1, , drop = FALSE]
saveRDS(reordered, "reordered.rds")
saveRDS(SummarizedExperiment(list(counts), colData = DataFrame(state = Rle(state))), "runs.rds")

# Classes of vectors, columns, matrices and containers.
suppressMessages(library(bit64))
frame <- data.frame(t(counts), state)
wide_integers <- frame
wide_integers$gene1 <- as.integer64(c(2105000000, 2^40, -3, NA, 0, 7))
wide_integers$chip <- as.integer64("9007199254740993") + 0:5
saveRDS(wide_integers, "integer64_columns.rds")
saveRDS(structure(as.integer64(counts), dim = dim(counts), dimnames = dimnames(counts)),
        "integer64_matrix.rds")
odd <- frame
odd$smoker <- addNA(factor(c("yes", NA, "no", "no", NA, "yes")))
odd$visits <- lapply(1:6, seq_len)
odd$follow_up <- survival::Surv(1:6, rep(0:1, 3))
odd$numeral <- as.roman(c(3, 9, 4, 1, 7, 7))
saveRDS(odd, "odd_columns.rds")
saveRDS(ExpressionSet(counts, AnnotatedDataFrame(odd[-(1:4)])), "odd_sample_columns.rds")
saveRDS(data.frame(state, X = I(t(counts))), "matrix_column.rds")
saveRDS(data.frame(state, X = I(t(counts)), Z = I(t(counts))), "two_matrix_columns.rds")
saveRDS(data.table::as.data.table(frame, keep.rownames = "sample"), "data_table.rds")
saveRDS(DataFrame(frame), "s4_frame.rds")
saveRDS(as.table(counts), "contingency_table.rds")
saveRDS(`dimnames<-`(counts, list(gene = NULL, sample = colnames(counts))), "null_dimnames.rds")
saveRDS(DGEList(counts, group = state, genes = symbols), "dge_list_genes.rds")
saveRDS(new("EList", list(E = counts, weights = 0 * counts + 1, genes = symbols,
                          targets = samples)), "e_list.rds")
saveRDS(suppressMessages(DESeq2::DESeqDataSetFromMatrix(counts, samples, ~state, rowData = symbols)),
        "deseq.rds")
square <- counts[, 1:4]
saveRDS(forceSymmetric(Matrix(square, sparse = TRUE)), "dsCMatrix.rds")
saveRDS(forceSymmetric(Matrix(square)), "dsyMatrix.rds")
saveRDS(diagN2U(triu(Matrix(square, sparse = TRUE))), "dtCMatrix.rds")
saveRDS(Matrix(counts > 50, sparse = TRUE), "lgCMatrix.rds")
saveRDS(prcomp(t(counts)), "prcomp.rds")
saveRDS(structure(counts, class = "packed"), "packed.rds")
saveRDS(array(1:24, 2:4), "array.rds")
saveRDS(`mode<-`(counts, "character"), "character_matrix.rds")
saveRDS(SummarizedExperiment(list(counts = DelayedArray::DelayedArray(counts), scaled = counts / 7)),
        "DelayedMatrix.rds")
Study <- setClass("Study", representation(values = "matrix"))
saveRDS(list(study = Study(values = counts[rep(1:4, 9), ]), sheet = frame), "Study.rds")

# As R before 4.2 writes on Windows: the strings are unflagged, in the native encoding.
stopifnot(nzchar(Sys.setlocale("LC_CTYPE", "en_US.CP1252")))
frame$site <- rawToChar(as.raw(c(0x5a, 0xfc, 0x72, 0x69, 0x63, 0x68)))
saveRDS(frame, "cp1252.rds")
saveRDS(frame, "cp1252_version_2.rds", version = 2)
