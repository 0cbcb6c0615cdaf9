//! Proves FOLIO problems and paraphrases sentences. It needs no libtorch.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use naikan_io::{print, read_jsonl, read_text, warn};
use naikan_logic::{English, FolioRow, Paraphraser, Problem, Prover, Rules};
use serde::Serialize;
use serde_json::json;

/// First-order logic for FOLIO. Each command prints one line of JSON for each row or sentence.
#[derive(Parser)]
enum Command {
    /// Gives each row's verdict: True, False, Uncertain, Contradictory, Undecided, Declined or Malformed
    Prove {
        /// JSONL with `premises-FOL` and `conclusion-FOL`, or in English with `premises` and `conclusion`
        file: PathBuf,
        /// Read the English even where a row has formulas
        #[arg(long)]
        english: bool,
        /// The work that each search may do before the verdict is Undecided
        #[arg(long, default_value_t = Prover::STEPS)]
        steps: u64,
    },
    /// Gives each sentence's formula, and paraphrases whose formulas are proved equivalent to it
    Paraphrase {
        /// One sentence a line
        file: PathBuf,
        /// Use only these rules; `paper` stands for the paper's
        #[arg(long, value_delimiter = ',', value_name = "NAMES")]
        rules: Option<Vec<String>>,
        /// How many rules may follow one another
        #[arg(long, default_value_t = 1)]
        depth: usize,
    },
}

fn prove(file: &Path, english: bool, prover: Prover) -> Result<(), Box<dyn Error>> {
    for (place, row) in read_jsonl::<FolioRow>(file)? {
        let has_formulas = row.premise_formulas.is_some() || row.conclusion_formula.is_some();
        let judged = match english || !has_formulas {
            true => judge_english(&row, prover),
            false => judge_formulas(&row, prover),
        };
        let judged = judged.unwrap_or_else(Judged::failed);
        if let Some(error) = &judged.error {
            warn(format_args!("{}, {place}: {error}", file.display()));
        }
        print(json!(Line { line: place.number(), judged }))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Line {
    line: usize,
    #[serde(flatten)]
    judged: Judged,
}

#[derive(Default, Serialize)]
struct Judged {
    verdict: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    declined: Vec<String>,
    /// How the English was read.
    #[serde(rename = "premises-FOL", skip_serializing_if = "Vec::is_empty")]
    premises: Vec<String>,
    #[serde(rename = "conclusion-FOL", skip_serializing_if = "Option::is_none")]
    conclusion: Option<String>,
}

impl Judged {
    fn failed(error: naikan_logic::Error) -> Self {
        let failed = Self { error: Some(error.to_string()), ..Self::default() };
        match error {
            naikan_logic::Error::Unread(unread) => {
                let declined = unread.0.into_iter().map(|one| one.sentence).collect();
                Self { verdict: "Declined".into(), declined, ..failed }
            }
            _ => Self { verdict: "Malformed".into(), ..failed },
        }
    }
}

fn judge_formulas(row: &FolioRow, prover: Prover) -> naikan_logic::Result<Judged> {
    let Problem { premises, conclusion, .. } = row.problem()?;
    let verdict = prover.verdict(&premises, &conclusion)?.to_string();
    Ok(Judged { verdict, ..Judged::default() })
}

fn judge_english(row: &FolioRow, prover: Prover) -> naikan_logic::Result<Judged> {
    row.check_english()?;
    let problem = English.problem(&row.premises, &row.conclusion)?;
    let Problem { premises, conclusion, .. } = problem.formulas();
    Ok(Judged {
        verdict: problem.verdict(prover)?.to_string(),
        premises: premises.iter().map(ToString::to_string).collect(),
        conclusion: Some(conclusion.to_string()),
        ..Judged::default()
    })
}

fn paraphrase(file: &Path, rules: Rules) -> Result<(), Box<dyn Error>> {
    let text = read_text(file)?;
    let sentences: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if sentences.is_empty() {
        return Err(naikan_io::Error::content(file, "has no sentences").into());
    }
    let results = Paraphraser::default().with_rewriter(rules).paraphrase(&sentences)?;
    for (sentence, result) in sentences.iter().zip(results) {
        let paraphrases = result.paraphrases.iter();
        let paraphrases: Vec<_> =
            paraphrases.map(|p| json!({"text": p.text, "rule": p.rules.join(", ")})).collect();
        let formula = result.reading.as_ref().ok().map(|said| said.formula().to_string());
        let mut line =
            json!({"sentence": sentence, "formula": formula, "paraphrases": paraphrases});
        if let Err(why) = result.reading {
            line["declined"] = why.to_string().into();
        }
        print(line)?;
    }
    Ok(())
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    match command {
        Command::Prove { file, english, steps } => {
            prove(&file, english, Prover::default().with_steps(steps))
        }
        Command::Paraphrase { file, rules, depth } => {
            let rules = rules.map_or(Ok(Rules::default()), |names| Rules::named(&names))?;
            paraphrase(&file, rules.with_depth(depth))
        }
    }
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Command::parse()))
}
