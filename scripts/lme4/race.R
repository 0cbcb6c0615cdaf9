# Times the glmm example beside lme4's default fit, on simulated trials with crossed subjects and items.
# From the project's root: Rscript scripts/lme4/race.R [large [SUBJECTS...]]
# Our time is the whole command's, with reading the file. lme4's is that of the fit alone.
source("scripts/lme4/common.R")
set.seed(1)

# Each subject sees `seen` of the items, half of them in each task.
simulate_trials <- function(subjects, items, seen = items) {
  subject <- rep(seq_len(subjects), each = seen)
  item <- as.vector(replicate(subjects, sample(items, seen)))
  hard <- (subject + item) %% 2
  odd <- (subject + item) %/% 2 %% 2
  varying <- function(group, count) {
    intercepts <- rnorm(count)
    slopes <- 0.3 * intercepts + rnorm(count, sd = 0.6)
    intercepts[group] + slopes[group] * hard
  }
  value <- 1 - 0.5 * hard - 0.6 * odd - 0.4 * hard * odd + varying(subject, subjects) + varying(item, items)
  data.frame(
    subject = paste0("s", subject), item = paste0("i", item),
    task = c("easy", "hard")[hard + 1], sense = c("normal", "odd")[odd + 1],
    correct = rbinom(length(value), 1, plogis(value)), margin = round(value + rnorm(length(value)), 4)
  )
}

RANDOM <- c(intercepts = "(1 | subject) + (1 | item)", slopes = "(task | subject) + (task | item)")

formula_of <- function(kind, random) {
  paste(if (kind == "binomial") "correct" else "margin", "~ task * sense +", RANDOM[[random]])
}

timed <- function(work) {
  seconds <- system.time(result <- work)[["elapsed"]]
  list(seconds = seconds, result = result)
}

time_ours <- function(file, kind, random) {
  run <- timed(ours(formula_of(kind, random), file, flags_of(kind)))
  stopifnot(length(run$result$warnings) == 0)
  run
}

time_theirs <- function(data, kind, random) {
  formula <- as.formula(formula_of(kind, random))
  timed(suppressWarnings(if (kind == "binomial") glmer(formula, data, binomial) else lmerTest::lmer(formula, data)))
}

ROUNDS <- 7

# The sides take turns, so that a machine whose speed drifts slows them alike.
race <- function() {
  small <- simulate_trials(60, 80)
  small_file <- as_file(small)
  large_file <- as_file(simulate_trials(600, 80))
  cat("60 subjects by 80 items, and then 600 subjects; medians of", ROUNDS, "rounds\n")
  for (kind in c("binomial", "REML")) for (random in names(RANDOM)) {
    seconds <- NULL
    for (round in seq_len(ROUNDS)) {
      they <- time_theirs(small, kind, random)
      we <- time_ours(small_file, kind, random)
      tenfold <- time_ours(large_file, kind, random)
      seconds <- rbind(seconds, c(they = they$seconds, we = we$seconds, tenfold = tenfold$seconds))
    }
    gain <- we$result$log_lik - as.numeric(logLik(they$result))
    with(as.list(apply(seconds, 2, median)), cat(sprintf(
      "%-8s %-10s lme4 %6.2f s, ours %6.3f s, %5.1f times as fast (log-likelihood %+.0e); tenfold %6.2f s, %4.1f times as long\n",
      kind, random, they, we, they / we, gain, tenfold, tenfold / we
    )))
  }
}

# Sparse crossings, which fill the factorisation.
large_designs <- function(sizes) {
  if (length(sizes) == 0) sizes <- c(200, 2000, 5000)
  for (groups in sizes) {
    file <- as_file(simulate_trials(groups, groups, 20))
    we <- time_ours(file, "binomial", "intercepts")
    cat(sprintf("%d subjects, who each see 20 of as many items: %.2f s\n", groups, we$seconds))
  }
}

arguments <- commandArgs(trailingOnly = TRUE)
if (identical(arguments[1], "large")) large_designs(as.integer(arguments[-1])) else race()
