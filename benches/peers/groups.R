# Times R mirt and TAM on the jobs of `cargo bench --bench groups -- --export FOLDER`.
# It needs r-mirt, r-tam and r-sfsmisc from conda-forge.
# Usage: groups.R FOLDER DATA, where DATA holds bfi.csv and bfi_persons.csv.
suppressMessages({library(mirt); library(TAM)})
args <- commandArgs(trailingOnly = TRUE)
report <- function(job, call) cat(sprintf("%s: %.2f s\n", job, system.time(call)[["elapsed"]]))
linked <- function(items) c(names(items), "free_means", "free_var")

items <- read.csv(file.path(args[2], "bfi.csv"))[paste0("N", 1:5)]
gender <- factor(read.csv(file.path(args[2], "bfi_persons.csv"))$gender)
for (run in 1:3) {
  report("bfi, scalar invariance",
         multipleGroup(items, 1, group = gender, itemtype = "graded", invariance = linked(items), verbose = FALSE))
}

table <- read.csv(file.path(args[1], "bias.csv"))
items <- table[-1]
report("Biased items", {
  equal <- multipleGroup(items, 1, group = factor(table$group), invariance = linked(items), verbose = FALSE)
  found <- DIF(equal, "d", scheme = "drop_sequential", seq_stat = "BIC", verbose = FALSE)
})
cat("Flagged:", rownames(found), "\n")

table <- read.csv(file.path(args[1], "regression.csv"))
is_covariate <- grepl("^x", names(table))
pattern <- diag(3)[rep(1:3, each = 20), ]
report("Latent regression",
       fit <- tam.mml.2pl(table[!is_covariate], Y = table[is_covariate], Q = pattern,
                          control = list(snodes = 1000), verbose = FALSE))
cat("Log-likelihood:", -fit$deviance / 2, "after", fit$iter, "iterations\n")
