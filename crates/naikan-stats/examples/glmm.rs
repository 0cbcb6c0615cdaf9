//! A mixed model for any table of trials. It needs no libtorch.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use naikan_io::{Header, note, print, read_table, warn};
use naikan_stats::mixed::{Effect, Family, Fit, Frame, Method, MixedModel, Test};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Mixed models, as lme4's glmer and lmer fit them.
#[derive(Parser)]
struct Args {
    /// A table with a row for each trial, or with counts for cbind()
    file: PathBuf,
    /// Such as "correct ~ task * plausibility + (1 + task | item)"
    #[arg(long)]
    formula: String,
    /// The distribution of the response
    #[arg(long, value_enum, default_value = "binomial")]
    family: FamilyName,
    /// Fit a linear model by maximum likelihood, and not by REML
    #[arg(long)]
    ml: bool,
    /// The response that counts as a success, of any two [default: 1, TRUE, yes or correct, where R would take incorrect]
    #[arg(long, value_name = "WORD", allow_negative_numbers = true)]
    success: Option<String>,
    /// Reference levels, such as task=dual,plausibility=plausible [default: the first in the alphabet]
    #[arg(long, value_delimiter = ',', value_name = "FACTOR=LEVEL")]
    reference: Vec<String>,
    /// Points of adaptive quadrature, lme4's nAGQ; 1 is the Laplace approximation
    #[arg(long, default_value_t = 1)]
    quadrature: usize,
    /// Compare a factor's reference with its other levels, such as plausibility, or "plausibility|task" within each task
    #[arg(long, value_name = "FACTOR[|FACTOR]")]
    odds_ratios: Option<String>,
    /// The same as differences of means, which in a binomial model are log-odds
    #[arg(long, value_name = "FACTOR[|FACTOR]")]
    differences: Option<String>,
    /// A formula with fewer terms, for a likelihood-ratio test
    #[arg(long, value_name = "FORMULA")]
    against: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FamilyName {
    /// Successes and failures, as glmer fits them
    Binomial,
    /// A measurement such as a reading time, as lmer and lmerTest fit it
    Gaussian,
}

/// How a contrast of two levels is shown.
#[derive(Clone, Copy)]
enum Scale {
    OddsRatio,
    Difference,
}

fn read(file: &Path, response: &str) -> naikan_io::Result<Frame> {
    let invalid = |problem: String| naikan_io::Error::content(file, problem);
    let rows = read_table(file)?;
    let header = Header::find(&rows, &[&[response]]).ok_or_else(|| {
        invalid(format!("no header has a column `{response}` between commas, semicolons or tabs"))
    })?;
    let trials = header.checked_rows().map_err(invalid)?;
    let mut frame = Frame::default().with_row_numbers(trials.iter().map(|row| row.line));
    for (at, name) in header.row().cells.iter().enumerate() {
        frame = frame.with_column(name, trials.iter().map(|row| &row.cells[at]));
    }
    Ok(frame)
}

/// With all flags but the references, which a smaller formula may have no use for.
fn model(formula: &str, args: &Args) -> Result<MixedModel> {
    let mut model = MixedModel::new(formula)?.with_quadrature(args.quadrature);
    if args.family == FamilyName::Gaussian {
        model = model.with_family(Family::Gaussian);
    }
    if args.ml {
        model = model.with_method(Method::Ml);
    }
    if let Some(word) = &args.success {
        model = model.with_success(word);
    }
    Ok(model)
}

/// The reference against each other level, as lines and as JSON. `factors` is as in the flag.
fn contrasts(fit: &Fit, factors: &str, scale: Scale) -> Result<(Vec<String>, Vec<Value>)> {
    let (factor, within) = match factors.split_once('|') {
        Some((factor, within)) => (factor.trim(), Some(within.trim())),
        None => (factors, None),
    };
    if within == Some(factor) {
        return Err(format!("`{factor}` cannot be compared within its own levels").into());
    }
    let strata = match within {
        Some(name) => fit.levels(name)?.iter().map(|level| Some((name, level.as_str()))).collect(),
        None => vec![None],
    };
    let levels = fit.levels(factor)?;
    let mut rows = Vec::new();
    for stratum in strata {
        let place = stratum.map_or(String::new(), |(_, level)| format!(" in {level}"));
        for level in &levels[1..] {
            let cell = |level| Vec::from_iter(stratum.into_iter().chain([(factor, level)]));
            let name = format!("{} {} {level}{place}", levels[0], scale.operator());
            rows.push(match fit.difference(&cell(&levels[0]), &cell(level)) {
                Ok(difference) => scale.show(&name, difference),
                Err(why) => {
                    (format!("{name}: {why}"), json!({"contrast": name, "error": why.to_string()}))
                }
            });
        }
    }
    Ok(rows.into_iter().unzip())
}

impl Scale {
    fn operator(self) -> char {
        match self {
            Self::OddsRatio => '/',
            Self::Difference => '-',
        }
    }

    fn show(self, name: &str, difference: Effect) -> (String, Value) {
        let Effect { estimate, se, p, df, .. } = difference;
        let (key, (value, ends), se) = match self {
            Self::OddsRatio => ("odds_ratio", difference.odds_ratio(), estimate.exp() * se),
            Self::Difference => ("estimate", (estimate, difference.interval()), se),
        };
        let line = format!("{name}: {value:.3} [{:.3}, {:.3}], p = {p:.2e}", ends.low, ends.high);
        let mut row = json!({"contrast": name, key: value, "se": se, "low": ends.low, "high": ends.high, "p": p});
        if let Some(df) = df {
            row["df"] = df.into();
        }
        (line, row)
    }
}

/// As R's `anova` does, it compares fits by maximum likelihood.
fn likelihood_ratio(
    fit: &Fit,
    full: MixedModel,
    smaller: MixedModel,
    data: &Frame,
) -> Result<Test> {
    let mut full_fit = fit.clone();
    if fit.method == Method::Reml {
        note("--against: both models are fitted by maximum likelihood for the test");
        full_fit = full.with_method(Method::Ml).fit(data)?;
    }
    let smaller_fit = smaller.with_method(Method::Ml).fit(data)?;
    smaller_fit.warnings.iter().for_each(|warning| warn(format_args!("--against: {warning}")));
    Ok(full_fit.likelihood_ratio(&smaller_fit)?)
}

fn run(args: Args) -> Result<()> {
    if args.family == FamilyName::Gaussian && args.odds_ratios.is_some() {
        return Err("a linear model has no odds ratios; give --differences".into());
    }
    let mut full = model(&args.formula, &args)?;
    for pair in &args.reference {
        let (factor, level) = pair.split_once('=').ok_or("--reference takes FACTOR=LEVEL")?;
        full = full.with_reference(factor.trim(), level.trim());
    }
    let data = read(&args.file, full.columns()[0])?;
    let fit = full.fit(&data)?;

    let mut text = fit.to_string();
    let mut json = json!(fit);
    for (factors, scale, key, title) in [
        (&args.odds_ratios, Scale::OddsRatio, "odds_ratios", "Odds ratios"),
        (&args.differences, Scale::Difference, "differences", "Differences"),
    ] {
        let Some(factors) = factors else { continue };
        let (lines, rows) = contrasts(&fit, factors, scale)?;
        text += &format!("\n\n{title}, with 95% intervals:\n{}", lines.join("\n"));
        json[key] = rows.into();
    }
    if let Some(formula) = &args.against {
        let test = likelihood_ratio(&fit, full, model(formula, &args)?, &data)?;
        let Test { chi_squared, df, p, .. } = test;
        text += &format!("\n\nAgainst {formula}: Chisq = {chi_squared:.3}, Df = {df}, p = {p:.3e}");
        json["likelihood_ratio"] = json!(test);
    }
    if args.json {
        fit.warnings.iter().for_each(warn);
        text = json.to_string();
    }
    Ok(print(text)?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
