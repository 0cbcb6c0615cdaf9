//! A binomial mixed model for any table of trials. It needs no libtorch.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use naikan_io::{Header, print, read_table, warn};
use naikan_stats::mixed::{Fit, Frame, MixedModel};
use serde_json::{Value, json};

/// Logistic regression with random intercepts, as lme4's glmer fits it.
#[derive(Parser)]
struct Args {
    /// A table with a row for each trial
    file: PathBuf,
    /// Such as "correct ~ task * plausibility + (1 | item)"
    #[arg(long)]
    formula: String,
    /// Reference levels, such as task=dual,plausibility=plausible [default: the first in the alphabet]
    #[arg(long, value_delimiter = ',', value_name = "FACTOR=LEVEL")]
    reference: Vec<String>,
    /// Points of adaptive quadrature, lme4's nAGQ; 1 is the Laplace approximation
    #[arg(long, default_value_t = 1)]
    quadrature: usize,
    /// Compare a factor's reference with its other levels, such as plausibility, or "plausibility|task" within each task
    #[arg(long, value_name = "FACTOR[|FACTOR]")]
    odds_ratios: Option<String>,
    /// A formula with fewer terms, for a likelihood-ratio test
    #[arg(long, value_name = "FORMULA")]
    against: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn read(file: &Path, response: &str) -> naikan_io::Result<Frame> {
    let rows = read_table(file)?;
    let missing = || {
        naikan_io::Error::content(
            file,
            format!("no header has a column `{response}` between commas, semicolons or tabs"),
        )
    };
    let header = Header::find(&rows, &[&[response]]).ok_or_else(missing)?;
    let names = &header.row().cells;
    let trials =
        header.checked_rows().map_err(|problem| naikan_io::Error::content(file, problem))?;
    let add = |frame: Frame, (at, name): (usize, &String)| {
        frame.with_column(name, trials.iter().map(|row| &row.cells[at]))
    };
    let frame = Frame::default().with_row_numbers(trials.iter().map(|row| row.line));
    Ok(names.iter().enumerate().fold(frame, add))
}

fn odds_ratios(fit: &Fit, factors: &str) -> naikan_stats::Result<Vec<(String, Value)>> {
    let (factor, by) =
        factors.split_once('|').map_or((factors, None), |(a, b)| (a.trim(), Some(b.trim())));
    let strata = match by {
        Some(by) => fit.levels(by)?.iter().map(|level| vec![(by, level.as_str())]).collect(),
        None => vec![Vec::new()],
    };
    let (levels, mut rows) = (fit.levels(factor)?, Vec::new());
    for (stratum, level) in
        strata.iter().flat_map(|stratum| levels[1..].iter().map(move |level| (stratum, level)))
    {
        let [a, b] = [&levels[0], level].map(|level| [&stratum[..], &[(factor, level)]].concat());
        let name = format!(
            "{} / {level}{}",
            levels[0],
            stratum.first().map_or(String::new(), |at| format!(" in {}", at.1))
        );
        rows.push(match fit.difference(&a, &b).map(|log| (log.odds_ratio(), log)) {
            Ok(((ratio, ends), log)) => (
                format!("{name}: {ratio:.3} [{:.3}, {:.3}], p = {:.2e}", ends.low, ends.high, log.p),
                json!({"contrast": name, "odds_ratio": ratio, "se": ratio * log.se, "low": ends.low, "high": ends.high, "p": log.p}),
            ),
            Err(why) => (format!("{name}: {why}"), json!({"contrast": name, "error": why.to_string()})),
        });
    }
    Ok(rows)
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let plain =
        |formula| MixedModel::new(formula).map(|model| model.with_quadrature(args.quadrature));
    let mut model = plain(&args.formula)?;
    for pair in &args.reference {
        let (factor, level) = pair.split_once('=').ok_or("--reference takes FACTOR=LEVEL")?;
        model = model.with_reference(factor.trim(), level.trim());
    }
    let data = read(&args.file, model.columns()[0])?;
    let fit = model.fit(&data)?;
    let (mut text, mut json) = (fit.to_string(), json!(fit));
    if let Some(factors) = &args.odds_ratios {
        let (lines, rows): (Vec<_>, Vec<_>) = odds_ratios(&fit, factors)?.into_iter().unzip();
        text += &format!("\n\nOdds ratios, with 95% intervals:\n{}", lines.join("\n"));
        json["odds_ratios"] = rows.into();
    }
    if let Some(formula) = &args.against {
        let smaller = plain(formula)?.fit(&data)?;
        smaller.warnings.iter().for_each(|warning| warn(format_args!("--against: {warning}")));
        let test = fit.likelihood_ratio(&smaller)?;
        text += &format!(
            "\n\nAgainst {formula}: Chisq = {:.3}, Df = {}, p = {:.3e}",
            test.chi_squared, test.df, test.p
        );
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
