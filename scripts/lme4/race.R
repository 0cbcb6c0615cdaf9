# Times the glmm example beside lme4's default fit, on simulated trials with crossed subjects and items.
# From the project's root: Rscript scripts/lme4/race.R [large]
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

# The median of `runs` times, and the last result.
timed <- function(work, runs) {
  seconds <- numeric(runs)
  for (run in seq_len(runs)) seconds[run] <- system.time(result <- work())[["elapsed"]]
  list(seconds = median(seconds), result = result)
}

time_ours <- function(data, kind, random, runs = 5) {
  file <- as_file(data)
  run <- timed(function() ours(formula_of(kind, random), file, flags_of(kind)), runs)
  stopifnot(length(run$result$warnings) == 0)
  run
}

time_theirs <- function(data, kind, random) {
  formula <- as.formula(formula_of(kind, random))
  fit <- function() if (kind == "binomial") glmer(formula, data, binomial) else lmerTest::lmer(formula, data)
  timed(function() suppressWarnings(fit()), 3)
}

race <- function() {
  small <- simulate_trials(60, 80)
  large <- simulate_trials(600, 80)
  cat("60 subjects by 80 items, and then 600 subjects\n")
  for (kind in c("binomial", "REML")) for (random in names(RANDOM)) {
    we <- time_ours(small, kind, random)
    they <- time_theirs(small, kind, random)
    tenfold <- time_ours(large, kind, random, 3)
    gain <- we$result$log_lik - as.numeric(logLik(they$result))
    cat(sprintf(
      "%-8s %-10s lme4 %6.2f s, ours %6.3f s, %5.1f times as fast (log-likelihood %+.0e); tenfold %6.2f s, %4.1f times as long\n",
      kind, random, they$seconds, we$seconds, they$seconds / we$seconds, gain, tenfold$seconds, tenfold$seconds / we$seconds
    ))
  }
}

# Sparse crossings, which fill the factorisation.
large_designs <- function() {
  for (groups in c(200, 2000, 5000)) {
    we <- time_ours(simulate_trials(groups, groups, 20), "binomial", "intercepts", 1)
    cat(sprintf("%d subjects, who each see 20 of as many items: %.2f s\n", groups, we$seconds))
  }
}

if ("large" %in% commandArgs(trailingOnly = TRUE)) large_designs() else race()
