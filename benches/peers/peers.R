# The R peers' side of compare.py. Usage: peers.R JOB FOLDER TRAITS. Prints the result as JSON.
suppressMessages({library(jsonlite); library(mirt)})
args <- commandArgs(trailingOnly = TRUE)
job <- args[1]
traits <- as.integer(args[3])
in_folder <- function(name) file.path(args[2], name)
responses <- read.csv(in_folder("responses.csv"))
type <- if (max(responses, na.rm = TRUE) > 1) "graded" else "2PL"
set.seed(1)

timed <- function(units, call) {
  seconds <- system.time(value <- call)[["elapsed"]]
  list(seconds = seconds / units, value = value)
}
slopes <- function(fit) unname(coef(fit, simplify = TRUE)$items[, 1:traits])
true_model <- function(items) {
  truth <- fromJSON(in_folder("truth.json"))
  pars <- cbind(do.call(rbind, truth$items$loadings), do.call(rbind, truth$items$intercepts))[items, ]
  intercepts <- if (type == "2PL") "d" else paste0("d", seq_len(ncol(pars) - traits))
  colnames(pars) <- c(paste0("a", 1:traits), intercepts)
  mirtCAT::generate.mirt_object(as.data.frame(pars), type, latent_covariance = truth$covariance)
}

result <- switch(job,
  dense = {
    run <- timed(1, mirt(responses, traits, itemtype = type, method = "MHRM", verbose = FALSE))
    list(seconds = run$seconds, loadings = slopes(run$value), dense = TRUE)
  },
  confirm = {
    correlated <- 1 - diag(traits)
    model <- mirt.model(as.matrix(read.csv(in_folder("pattern.csv"))), COV = correlated == 1)
    run <- timed(1, mirt(responses, model, itemtype = type, method = "MHRM", verbose = FALSE))
    list(seconds = run$seconds, loadings = slopes(run$value))
  },
  map = {
    model <- true_model(seq_len(ncol(responses)))
    run <- timed(200, fscores(model, method = "MAP", response.pattern = as.matrix(responses[1:200, ])))
    list(seconds = run$seconds, values = c(t(run$value[, 1:traits])))
  },
  adaptive = {
    model <- true_model(1:910)
    design <- list(min_items = 50, max_items = 50, min_SEM = rep(0, traits))
    test <- function(person) {
      mirtCAT::mirtCAT(mo = model, local_pattern = as.matrix(responses[person, 1:910]), method = "MAP",
                       criteria = "DPrule", start_item = 1, design = design)$thetas
    }
    run <- timed(10, sapply(1:10, test))
    list(seconds = run$seconds, values = c(run$value))
  },
  lasso = {
    x <- as.matrix(read.csv(in_folder("traits.csv")))
    y <- responses[, 1]
    strengths <- max(abs(crossprod(x, y - mean(y)))) / length(y) * 1e-3^((0:49) / 49)
    path <- function() glmnet::glmnet(x, y, family = "binomial", lambda = strengths, standardize = FALSE)
    path()
    run <- timed(300, replicate(300, path(), simplify = FALSE))
    list(seconds = run$seconds, values = c(as.matrix(run$value[[1]]$beta)))
  }
)
cat("\n", toJSON(result, auto_unbox = TRUE, digits = NA), "\n")
