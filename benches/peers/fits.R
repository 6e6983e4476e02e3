# R mirt's side of compare.py's fits. Prints each one's seconds as JSON.
# Usage: fits.R BIAS DATA MIXED, where BIAS is the export of the bench `groups`.
suppressMessages({library(jsonlite); library(mirt)})
args <- commandArgs(trailingOnly = TRUE)
real <- function(name) read.csv(file.path(args[2], name))
best_of <- function(runs, fit) min(replicate(runs, system.time(fit())[["elapsed"]]))
linked <- function(items) c(names(items), "free_means", "free_var")
seconds <- list()

items <- real("sat12.csv")
model <- "F = 1-32\nPRIOR = (1-32, g, norm, -1.5, 0.5)"
seconds$sat12 <- best_of(3, function() mirt(items, model, itemtype = "3PL", verbose = FALSE))

items <- read.csv(args[3])
types <- rep(c("2PL", "3PL", "gpcm", "graded"), each = 3)
seconds$mixed <- best_of(3, function() mirt(items, 1, itemtype = types, verbose = FALSE))

items <- real("ability.csv")
seconds$bifactor <- best_of(1, function() bfactor(items, rep(c(1, 2, NA, 3), each = 4), verbose = FALSE))

items <- real("bfi.csv")[paste0("N", 1:5)]
gender <- factor(real("bfi_persons.csv")$gender)
seconds$scalar <- best_of(3, function() {
  multipleGroup(items, 1, group = gender, itemtype = "graded", invariance = linked(items), verbose = FALSE)
})

table <- read.csv(args[1])
items <- table[-1]
seconds$bias <- best_of(1, function() {
  equal <- multipleGroup(items, 1, group = factor(table$group), invariance = linked(items), verbose = FALSE)
  found <- DIF(equal, "d", scheme = "drop_sequential", seq_stat = "BIC", verbose = FALSE)
  message("R mirt flags ", paste(rownames(found), collapse = ", "))
})

cat("\n", toJSON(seconds, auto_unbox = TRUE, digits = NA), "\n")
