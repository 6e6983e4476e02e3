# mirtCAT's shadow tests, for benches/adaptive.rs. Usage: shadow.R FOLDER
# It reads bank.csv and job.json there, and writes result.json. Items count from 0 in the JSON.
suppressMessages({library(jsonlite); library(mirtCAT)})
in_folder <- function(name) file.path(commandArgs(trailingOnly = TRUE)[1], name)
job <- fromJSON(in_folder("job.json"), simplifyDataFrame = FALSE, simplifyMatrix = FALSE)
answers <- do.call(rbind, job$answers)

table <- read.csv(in_folder("bank.csv"), check.names = FALSE)
part <- function(pattern) table[grep(pattern, names(table))]
traits <- ncol(part("^a[0-9]+$"))
covariance <- diag(traits)
covariance[lower.tri(covariance, diag = TRUE)] <- unlist(part("^COV")[1, ])
covariance <- covariance + t(covariance) - diag(diag(covariance), traits)
model <- generate.mirt_object(part("^(a|ak|d|g)[0-9]*$"), table$itemtype, unlist(part("^MEAN")[1, ]), covariance)

# The constraints are made once, so that only the peer's own work is timed.
sums <- list()
directions <- bounds <- c()
constrain <- function(items, direction, bound, weights = 1) {
  sums[[length(sums) + 1]] <<- replace(numeric(nrow(table)), items + 1, weights)
  directions <<- c(directions, direction)
  bounds <<- c(bounds, bound)
}
constrain(seq_len(nrow(table)) - 1, "==", job$length)
for (quota in job$quotas) {
  constrain(quota$items, ">=", quota$least)
  constrain(quota$items, "<=", quota$most)
}
for (enemies in job$enemies) constrain(enemies, "<=", 1)
passage_of <- vector("list", nrow(table))
for (passage in job$passages) {
  for (item in passage[-1]) constrain(c(passage[1], item), "==", 0, c(1, -1))
  passage_of[passage + 1] <- list(passage + 1)
}
constraints <- data.frame(do.call(rbind, sums), directions, bounds)

# A passage is given in its order, and needs no shadow test once it has begun.
from_shadow_test <- function(design, person, test) {
  merits <- computeCriteria(person = person, design = design, test = test, criteria = "DPrule")
  best <- findNextItem(person = person, design = design, test = test, objective = merits)
  c(passage_of[[best]], best)[1]
}
next_item <- function(design, person, test) {
  given <- na.omit(extract.mirtCAT(person, "items_answered"))
  rest <- if (length(given) > 0) setdiff(passage_of[[given[length(given)]]], given)
  if (length(rest) > 0) rest[1] else from_shadow_test(design, person, test)
}
design <- list(min_items = job$length, max_items = job$length, min_SEM = rep(0, traits),
               constr_fun = function(design, person, test) constraints, customNextItem = next_item)

# Every test begins with the same shadow test, so that is solved once.
blank <- mirtCAT(mo = model, method = "MAP", criteria = "DPrule", design = design, design_elements = TRUE)
first <- from_shadow_test(blank$design, blank$person, blank$test)
time <- system.time(
  tests <- mirtCAT(mo = model, local_pattern = answers, method = "MAP", criteria = "DPrule",
                   start_item = first, design = design)
)
result <- list(
  # Processor time, which other work on the machine does not add to.
  seconds = (time[["user.self"]] + time[["sys.self"]]) / nrow(answers),
  items = lapply(tests, function(test) test$items_answered - 1),
  estimates = lapply(tests, function(test) c(test$thetas)),
  errors = lapply(tests, function(test) c(test$SE_thetas))
)
write_json(result, in_folder("result.json"), auto_unbox = TRUE, digits = NA)
