# TAM's side of compare.py's latent regression. Prints its seconds.
# Usage: regression.R FILE, which is the export of the bench `groups`.
suppressMessages(library(TAM))
table <- read.csv(commandArgs(trailingOnly = TRUE)[1])
is_covariate <- grepl("^x", names(table))
pattern <- diag(3)[rep(1:3, each = 20), ]
time <- system.time(
  tam.mml.2pl(table[!is_covariate], Y = table[is_covariate], Q = pattern, control = list(snodes = 1000), verbose = FALSE)
)
cat("\n", time[["elapsed"]], "\n")
