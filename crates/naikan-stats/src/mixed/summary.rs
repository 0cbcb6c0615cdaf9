//! A fit as lme4 and lmerTest print it.

use std::fmt::{self, Formatter};

use super::{Coefficient, Family, Fit, Method, Variances, Warning};

impl fmt::Display for Fit {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.write_heading(out)?;
        self.write_criteria(out)?;
        self.write_random_effects(out)?;
        self.write_counts(out)?;
        self.write_fixed_effects(out)?;
        self.warnings.iter().try_for_each(|warning| write!(out, "\nWarning: {warning}"))
    }
}

impl Fit {
    fn write_heading(&self, out: &mut Formatter) -> fmt::Result {
        let method = match self.method {
            Method::Ml => "maximum likelihood",
            Method::Reml => "REML",
        };
        if self.family == Family::Gaussian {
            writeln!(
                out,
                "Linear mixed model fit by {method}. t-tests use Satterthwaite's method"
            )?;
        } else {
            let approximation = match self.inner.model.points {
                1 => "Laplace approximation".into(),
                points => format!("adaptive Gauss-Hermite quadrature, {points} points"),
            };
            writeln!(out, "Generalized linear mixed model fit by {method} ({approximation})")?;
            writeln!(out, " Family: binomial (logit)")?;
        }
        writeln!(out, "Formula: {}", self.inner.model.formula.text)?;
        if let Some(outcomes) = &self.inner.outcomes {
            write!(out, "Success: \"{}\", against \"{}\"", outcomes.success, outcomes.failure)?;
            if outcomes.are_opposite_in_r() {
                write!(out, ". R would choose the opposite, and so reverse every sign")?;
            }
            writeln!(out)?;
        }
        writeln!(out)
    }

    fn write_criteria(&self, out: &mut Formatter) -> fmt::Result {
        let Self { aic, bic, log_lik, .. } = self;
        let deviance = -2.0 * log_lik;
        if self.method == Method::Reml {
            return writeln!(out, "REML criterion at convergence: {deviance:.1}\n");
        }
        let residual_df = self.rows.saturating_sub(self.inner.parameters);
        writeln!(out, "       AIC        BIC     logLik   deviance   df.resid")?;
        writeln!(out, "{aic:10.1} {bic:10.1} {log_lik:10.1} {deviance:10.1} {residual_df:10}\n")
    }

    fn write_random_effects(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "Random effects:")?;
        let group_width = widest(self.groups.keys()).max("Residual".len());
        let name_width = widest(self.random.iter().flat_map(|term| &term.terms)).max("Name".len());
        let mut line = |group: &str, name: &str, numbers: &str| {
            writeln!(out, " {group:group_width$} {name:name_width$} {numbers}")
        };
        let has_correlations = self.random.iter().any(|term| term.terms.len() > 1);
        let last_heading = if has_correlations { "  Corr" } else { "" };
        line("Groups", "Name", &format!("   Variance    Std.Dev.{last_heading}"))?;
        for term in &self.random {
            for (at, name) in term.terms.iter().enumerate() {
                let group = if at == 0 { term.group.as_str() } else { "" };
                line(group, name, &(spread(term.sd[at]) + &earlier_correlations(term, at)))?;
            }
        }
        if let Some(sd) = self.residual_sd {
            line("Residual", "", &spread(sd))?;
        }
        Ok(())
    }

    fn write_counts(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "Number of obs: {}", self.rows)?;
        if !self.groups.is_empty() {
            let groups = self.groups.iter().map(|(name, count)| format!("{name}, {count}"));
            write!(out, ", groups: {}", Vec::from_iter(groups).join("; "))?;
        }
        writeln!(out)?;
        if self.left_out > 0 {
            writeln!(out, "({} rows with a missing value were left out)", self.left_out)?;
        }
        Ok(())
    }

    fn write_fixed_effects(&self, out: &mut Formatter) -> fmt::Result {
        let width = widest(self.fixed.iter().map(|row| &row.term));
        let tests = match self.family {
            Family::Binomial => " z value  Pr(>|z|)",
            Family::Gaussian => "       df  t value  Pr(>|t|)",
        };
        write!(out, "\nFixed effects:\n{:width$}    Estimate  Std. Error {tests}", "")?;
        let ran_off = self.warnings.iter().any(|found| matches!(found, Warning::SlopesRanOff(_)));
        for Coefficient { term, value } in &self.fixed {
            let estimate = number(value.estimate);
            let se = number(value.se);
            let df = value.df.map_or(String::new(), |df| format!(" {df:9.2}"));
            let mut p = p_value(value.p);
            if !ran_off {
                p += stars(value.p);
            }
            let line = format!("{term:width$} {estimate:>11} {se:>11}{df} {:8.3} {p}", value.z);
            write!(out, "\n{}", line.trim_end())?;
        }
        Ok(())
    }
}

fn widest<'a>(names: impl Iterator<Item = &'a String>) -> usize {
    names.map(|name| name.chars().count()).max().unwrap_or(0)
}

/// The variance and the SD.
fn spread(sd: f64) -> String {
    format!("{:>11} {:>11}", number(sd * sd), number(sd))
}

fn earlier_correlations(term: &Variances, column: usize) -> String {
    let cell = |found: &Option<f64>| format!(" {:5.2}", found.unwrap_or(f64::NAN));
    term.correlation[column][..column].iter().map(cell).collect()
}

fn number(value: f64) -> String {
    if value == 0.0 || (1e-3..1e5).contains(&value.abs()) {
        format!("{value:.5}")
    } else {
        format!("{value:.3e}")
    }
}

fn p_value(p: f64) -> String {
    let digits = match p {
        p if p < 2e-16 => "< 2e-16".into(),
        p if p < 1e-4 => format!("{p:.2e}"),
        p => format!("{p:.4}"),
    };
    format!("{digits:>9} ")
}

fn stars(p: f64) -> &'static str {
    let levels = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")];
    levels.iter().find(|(level, _)| p < *level).map_or("", |(_, stars)| stars)
}
