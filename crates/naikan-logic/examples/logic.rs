//! Proves FOLIO problems and paraphrases sentences. It needs no libtorch.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use naikan_io::{print, read_jsonl, read_text, warn};
use naikan_logic::{FolioRow, Paraphraser, Prover, Rules};
use serde_json::json;

/// First-order logic for FOLIO. Each command prints one line of JSON for each row or sentence.
#[derive(Parser)]
enum Command {
    /// Gives each row's verdict: True, False, Uncertain, Contradictory, Undecided or Malformed
    Prove {
        /// JSONL with `premises-FOL` and `conclusion-FOL`
        file: PathBuf,
        /// The work that each search may do before the verdict is Undecided
        #[arg(long, default_value_t = Prover::STEPS)]
        steps: u64,
    },
    /// Gives each sentence's formula, and paraphrases that are proved to mean the same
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

fn prove(file: &Path, prover: Prover) -> Result<(), Box<dyn Error>> {
    for (place, row) in read_jsonl::<FolioRow>(file)? {
        let verdict = row.problem().and_then(|p| prover.verdict(&p.premises, &p.conclusion));
        print(match verdict {
            Ok(verdict) => json!({"line": place.number(), "verdict": verdict}),
            Err(error) => {
                warn(format_args!("{}, {place}: {error}", file.display()));
                json!({"line": place.number(), "verdict": "Malformed", "error": error.to_string()})
            }
        })?;
    }
    Ok(())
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
        Command::Prove { file, steps } => prove(&file, Prover::default().with_steps(steps)),
        Command::Paraphrase { file, rules, depth } => {
            let rules = rules.map_or(Ok(Rules::default()), |names| Rules::named(&names))?;
            paraphrase(&file, rules.with_depth(depth))
        }
    }
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Command::parse()))
}
