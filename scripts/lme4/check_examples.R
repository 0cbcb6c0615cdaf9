# Compares the glmm example with lme4 and lmerTest on lme4's own data sets, which are not ours to
# bundle. From the project's root: Rscript scripts/lme4/check_examples.R
source("scripts/lme4/common.R")

compare <- function(name, formula, kind, flags = NULL) {
  file <- as_file(get(name))
  # Read back, a factor has its levels in the alphabet's order on both sides.
  model <- theirs(formula, read.csv(file, stringsAsFactors = TRUE), kind)
  fit <- ours(formula, file, c(flags_of(kind), flags))
  differences <- c(
    fixed_differences(fit$fixed, model),
    random_differences(fit$random, model),
    log_lik = abs(fit$log_lik - as.numeric(logLik(model))),
    aic = abs(fit$aic - AIC(model)),
    residual_sd = if (isLMM(model)) abs(fit$residual_sd - sigma(model)) else 0
  )
  remark <- sprintf("(%s%s)", kind, if (isSingular(model)) ", singular" else "")
  report(paste0(name, ": ", formula), differences, remark, fit$singular == isSingular(model))
}

cbpp$row <- seq_len(nrow(cbpp))
herds <- "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
anger <- "r2 ~ (Anger + Gender + btype + situ)^2 + (1 | id) + (1 | item)"
agree <- c(
  compare("sleepstudy", "Reaction ~ Days + (Days | Subject)", "REML"),
  compare("sleepstudy", "Reaction ~ Days + (Days | Subject)", "ML"),
  compare("sleepstudy", "Reaction ~ Days + (Days || Subject)", "REML"),
  compare("sleepstudy", "Reaction ~ Days + (1 | Subject)", "REML"),
  compare("sleepstudy", "log(Reaction) ~ scale(Days) + I(Days^2) + (scale(Days) | Subject)", "REML"),
  compare("cbpp", herds, "binomial"),
  compare("cbpp", paste(herds, "+ (1 | row)"), "binomial"),
  compare("cbpp", "cbind(incidence, size - incidence) ~ period + (period | herd)", "binomial"),
  compare("VerbAgg", "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)", "binomial"),
  compare("VerbAgg", anger, "binomial"),
  compare("VerbAgg", "r2 ~ situ + Gender + (situ | id) + (Gender | item)", "binomial"),
  compare("Dyestuff2", "Yield ~ 1 + (1 | Batch)", "REML"),
  compare("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", "REML"),
  compare("Pastes", "strength ~ 1 + (1 | batch/cask)", "ML"),
  compare("cake", "angle ~ recipe * factor(temp) + (1 | recipe:replicate)", "REML"),
  compare("Arabidopsis", "log(total.fruits + 1) ~ amd + (amd | popu) + (1 | gen)", "REML")
)
cat(sum(agree), "of", length(agree), "fits agree\n")
quit(status = as.integer(!all(agree)))
