# Fits a dual-task run's mixed models again from its trials.csv, with lme4, lmerTest and emmeans, and
# compares them with its results.json. From the project's root: Rscript scripts/lme4/check_dual_task.R RUN
source("scripts/lme4/common.R")
suppressMessages(library(emmeans))

run <- commandArgs(trailingOnly = TRUE)[1]
results <- jsonlite::read_json(file.path(run, "results.json"))
trials <- read.csv(file.path(run, "trials.csv"), colClasses = c(window = "character"))
trials$plausibility <- factor(trials$plausibility, c("plausible", "implausible"))
trials$task <- factor(trials$task, c("dual", "noisy", "single"))
trials$window <- relevel(factor(ifelse(trials$window == "none", "none", paste0("w", trials$window))), "none")

check_answers <- function(fit, data, factor_name, name) {
  formula <- sprintf("correct ~ %s * plausibility + (1 | question)", factor_name)
  model <- theirs(formula, data, "binomial", if (is.null(fit$quadrature)) 1 else fit$quadrature)
  means <- emmeans(model, "plausibility", by = factor_name, data = data[!is.na(data$correct), ])
  log_ratios <- as.data.frame(pairs(means))$estimate
  our_log_ratios <- log(vapply(fit$odds_ratios, function(row) row$ratio$value, 0))
  differences <- c(
    fixed_differences(fit$fixed, model),
    sd = abs(fit$item_sd - sqrt(VarCorr(model)$question[1, 1])),
    log_odds_ratio = max(abs(sort(our_log_ratios) - sort(log_ratios)))
  )
  report(paste(name, formula), differences)
}

check_margins <- function(fit, data, factor_name, name) {
  formula <- sprintf("margin ~ %s * plausibility + (1 | question)", factor_name)
  model <- theirs(formula, data, "REML")
  differences <- c(
    fixed_differences(fit$fixed, model),
    sd = abs(fit$question_sd - sqrt(VarCorr(model)$question[1, 1])),
    residual_sd = abs(fit$residual_sd - sigma(model)),
    f = abs(fit$interaction$chi_squared / fit$interaction$df - anova(model)[3, "F value"])
  )
  report(paste(name, formula), differences)
}

agree <- NULL
for (model in results$mixed) {
  by_window <- is.null(model$sums)
  chosen <- if (by_window) trials$task == "single" else trials$window == "none" & trials$sums %in% c("none", model$sums)
  arguments <- list(droplevels(trials[chosen, ]), if (by_window) "window" else "task", if (by_window) "windows:" else paste0(model$sums, ":"))
  if (!is.null(model$fit)) agree <- c(agree, do.call(check_answers, c(list(model$fit), arguments)))
  if (!is.null(model$margins)) agree <- c(agree, do.call(check_margins, c(list(model$margins), arguments)))
}
cat(sum(agree), "of", length(agree), "fits agree\n")
quit(status = as.integer(length(agree) == 0 || !all(agree)))
