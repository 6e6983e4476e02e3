# Exploratory graph analysis of one file. Usage: ega.R RESPONSES.csv. Prints the result as JSON.
suppressMessages({library(jsonlite); library(qgraph); library(igraph)})
responses <- read.csv(commandArgs(trailingOnly = TRUE)[1])

communities <- function() {
  # Polychoric correlations take minutes on longer tests.
  correlations <- if (ncol(responses) > 60) {
    cor(responses, use = "pairwise.complete.obs")
  } else {
    cor_auto(responses, forcePD = TRUE, verbose = FALSE)
  }
  network <- EBICglasso(correlations, nrow(responses), lambda.min.ratio = 0.1)
  graph <- graph_from_adjacency_matrix(abs(network), mode = "max", weighted = TRUE)
  as.integer(membership(cluster_walktrap(graph)))
}

# The best of three, so that loading the packages' code does not count.
seconds <- Inf
for (run in 1:3) {
  elapsed <- system.time(clusters <- suppressWarnings(suppressMessages(communities())))[["elapsed"]]
  seconds <- min(seconds, elapsed)
}
cat(toJSON(list(seconds = seconds, clusters = clusters), auto_unbox = TRUE, digits = NA))
