use std::fmt;

use super::Fit;

fn stars(p: f64) -> &'static str {
    let levels = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")];
    levels.iter().find(|level| p < level.0).map_or("", |level| level.1)
}

fn number(value: f64) -> String {
    if value == 0.0 || (1e-3..1e5).contains(&value.abs()) {
        format!("{value:.5}")
    } else {
        format!("{value:.3e}")
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let method = match self.inner.points {
            1 => "Laplace approximation".into(),
            points => format!("adaptive Gauss-Hermite quadrature, {points} points"),
        };
        writeln!(out, "Generalized linear mixed model fit by maximum likelihood ({method})")?;
        writeln!(out, " Family: binomial (logit)\nFormula: {}\n", self.inner.formula.text)?;
        let residual = self.rows.saturating_sub(self.fixed.len() + self.random_sd.len());
        writeln!(
            out,
            "{:>10} {:>10} {:>10} {:>10} {:>10}",
            "AIC", "BIC", "logLik", "deviance", "df.resid"
        )?;
        writeln!(
            out,
            "{:10.1} {:10.1} {:10.1} {:10.1} {residual:10}\n",
            self.aic,
            self.bic,
            self.log_lik,
            -2.0 * self.log_lik
        )?;

        let width = self.groups.keys().map(|name| name.chars().count()).fold(6, usize::max);
        writeln!(
            out,
            "Random effects:\n {:width$} Name        {:>9} {:>9}",
            "Groups", "Variance", "Std.Dev."
        )?;
        for (name, sd) in &self.random_sd {
            writeln!(out, " {name:width$} (Intercept) {:9.4} {sd:9.4}", sd * sd)?;
        }
        let groups: Vec<_> =
            self.groups.iter().map(|(name, count)| format!("{name}, {count}")).collect();
        writeln!(out, "Number of obs: {}, groups: {}", self.rows, groups.join("; "))?;
        if self.left_out > 0 {
            writeln!(out, "({} rows with a missing value were left out)", self.left_out)?;
        }

        let width = self.fixed.iter().map(|row| row.term.chars().count()).fold(0, usize::max);
        write!(
            out,
            "\nFixed effects:\n{:width$} {:>11} {:>11} {:>8} {:>9}",
            "", "Estimate", "Std. Error", "z value", "Pr(>|z|)"
        )?;
        for row in &self.fixed {
            let value = row.value;
            let p = match value.p {
                p if p < 2e-16 => "< 2e-16".into(),
                p if p < 1e-4 => format!("{p:.2e}"),
                p => format!("{p:.4}"),
            };
            let (estimate, se) = (number(value.estimate), number(value.se));
            let line = format!(
                "{:width$} {estimate:>11} {se:>11} {:8.3} {p:>9} {}",
                row.term,
                value.z,
                stars(value.p)
            );
            write!(out, "\n{}", line.trim_end())?;
        }
        self.warnings.iter().try_for_each(|warning| write!(out, "\nWarning: {warning}"))
    }
}
