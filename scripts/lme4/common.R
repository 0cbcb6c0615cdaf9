# Fits one model with lme4 and with the glmm example, and measures how far the two differ.
suppressMessages(library(lmerTest))

# The example is built unless the variable GLMM names it.
glmm <- Sys.getenv("GLMM")
if (glmm == "") {
  stopifnot(system2("cargo", c("build", "-q", "-p", "naikan-stats", "--example", "glmm")) == 0)
  glmm <- file.path(Sys.getenv("CARGO_TARGET_DIR", "target"), "debug", "examples", "glmm")
}

# `kind` is "binomial", "REML" or "ML".
flags_of <- function(kind) {
  switch(kind, binomial = NULL, REML = "--family=gaussian", ML = c("--family=gaussian", "--ml"))
}

as_file <- function(data) {
  file <- tempfile(fileext = ".csv")
  write.csv(data, file, row.names = FALSE)
  file
}

ours <- function(formula, file, flags = NULL) {
  arguments <- c(file, "--formula", formula, "--json", flags)
  printed <- system2(glmm, shQuote(arguments), stdout = TRUE, stderr = FALSE)
  if (!is.null(attr(printed, "status"))) stop("glmm failed on ", formula)
  jsonlite::fromJSON(printed, simplifyDataFrame = FALSE)
}

# lme4 takes its Hessian by second differences with a step of 1e-4. With thousands of rows, rounding in
# the deviance then shows in the standard errors' third decimal, so this takes a step of 1e-3.
with_hessian <- function(model) {
  optimum <- unlist(getME(model, c("theta", "beta")))
  deviance <- update(model, devFunOnly = TRUE)
  model@optinfo$derivs <- lme4:::deriv12(deviance, optimum, delta = 1e-3)
  model
}

# lme4's default tolerances can move a standard error by 1%, so they are tightened.
theirs <- function(formula, data, kind, points = 1) {
  search <- list(rhobeg = 0.02, rhoend = 1e-9, maxfun = 1e6)
  formula <- as.formula(formula)
  suppressWarnings(suppressMessages(if (kind == "binomial") {
    control <- glmerControl(optimizer = "bobyqa", optCtrl = search, tolPwrss = 1e-12, calc.derivs = FALSE)
    with_hessian(do.call(glmer, list(formula, data, binomial, control = control, nAGQ = points)))
  } else {
    control <- lmerControl(optimizer = "bobyqa", optCtrl = search)
    do.call(lmer, list(formula, data, REML = kind == "REML", control = control))
  }))
}

field <- function(rows, name) vapply(rows, function(row) as.numeric(row[[name]]), 0)

# The largest difference in each kind of number. `fixed` and `random` are as the example prints them.
fixed_differences <- function(fixed, model) {
  table <- coef(summary(model))
  stopifnot(identical(vapply(fixed, function(row) row$term, ""), rownames(table)))
  c(
    estimate = max(abs(field(fixed, "estimate") - table[, "Estimate"])),
    se = max(abs(field(fixed, "se") - table[, "Std. Error"])),
    relative_df = if (isLMM(model)) max(abs(field(fixed, "df") / table[, "df"] - 1)) else 0
  )
}

random_differences <- function(random, model) {
  blocks <- VarCorr(model)
  groups <- names(getME(model, "cnms"))
  stopifnot(length(random) == length(blocks))
  one <- function(term) {
    is_same <- function(at) groups[at] == term$group && identical(rownames(blocks[[at]]), term$terms)
    block <- blocks[[Filter(is_same, seq_along(blocks))]]
    # A correlation means nothing beside an SD of zero.
    varies <- outer(term$sd, term$sd, pmin) > 1e-3
    c(
      sd = max(abs(term$sd - attr(block, "stddev"))),
      correlation = max(0, abs(term$correlation - attr(block, "correlation"))[varies])
    )
  }
  apply(vapply(random, one, c(sd = 0, correlation = 0)), 1, max)
}

TOLERANCE <- 1e-3

# Prints a line, and says whether the two agree.
report <- function(name, differences, remark = "", remark_holds = TRUE) {
  agrees <- all(differences < TOLERANCE) && remark_holds
  worst <- which.max(differences)
  verdict <- if (agrees) "ok  " else "FAIL"
  cat(sprintf("%s %.1e in %-12s %s %s\n", verdict, differences[worst], names(worst), name, remark))
  agrees
}
