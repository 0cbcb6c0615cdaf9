use super::Construction::{
    self, Benefactive, BenefactiveDoubleObject, Dative, DoubleObject, Passive,
};

/// A clause as its noun phrases, without "the", and its verb.
#[derive(Clone)]
pub(super) struct Clause {
    pub(super) construction: Construction,
    pub(super) verb: String,
    /// In the order said: two, or three if it has two objects.
    pub(super) nouns: Vec<String>,
}

impl Clause {
    /// Nothing if the text is not of this construction.
    pub(super) fn parse(text: &str, construction: Construction) -> Option<Self> {
        let text = text.strip_prefix("The ").or(text.strip_prefix("the "))?;
        let parts: Vec<_> = text.split(" the ").collect();
        let (subject, verb, objects) = match (construction, &parts[..]) {
            (Passive, [start, agent]) => {
                let (start, verb) = start.strip_suffix(" by")?.rsplit_once(' ')?;
                (start.strip_suffix(" was").or(start.strip_suffix(" were"))?, verb, vec![*agent])
            }
            (_, [start, objects @ ..]) => {
                let (subject, verb) = start.rsplit_once(' ')?;
                let objects = match (construction, objects) {
                    (Dative, [first, second]) => vec![first.strip_suffix(" to")?, *second],
                    (Benefactive, [first, second]) => vec![first.strip_suffix(" for")?, *second],
                    (DoubleObject | BenefactiveDoubleObject, [_, _]) => objects.to_vec(),
                    (
                        Passive | Dative | Benefactive | DoubleObject | BenefactiveDoubleObject,
                        _,
                    ) => return None,
                    (_, [object]) => vec![*object],
                    _ => return None,
                };
                (subject, verb, objects)
            }
            _ => return None,
        };
        let nouns = [subject].into_iter().chain(objects).map(Into::into).collect();
        Some(Self { construction, verb: verb.into(), nouns })
    }

    /// With its last two noun phrases changing places.
    pub(super) fn swapped(mut self) -> Self {
        let last = self.nouns.len() - 1;
        self.nouns.swap(last - 1, last);
        self
    }

    pub(super) fn text(&self) -> String {
        let (verb, subject, last) = (&self.verb, &self.nouns[0], &self.nouns[self.nouns.len() - 1]);
        let middle = match self.construction {
            Passive => format!("{} {verb} by", if is_plural(subject) { "were" } else { "was" }),
            Dative => format!("{verb} the {} to", self.nouns[1]),
            Benefactive => format!("{verb} the {} for", self.nouns[1]),
            DoubleObject | BenefactiveDoubleObject => format!("{verb} the {}", self.nouns[1]),
            _ => verb.clone(),
        };
        format!("the {subject} {middle} the {last}")
    }

    pub(super) fn question(self, answer: bool) -> String {
        format!("Is it true that {}?", if answer { self } else { self.swapped() }.text())
    }

    /// In GELP's form, which needs the verb's infinitive.
    pub(super) fn direct_question(&self, answer: bool, infinitive: &str) -> String {
        let asked = if answer { self.clone() } else { self.clone().swapped() };
        match &asked.nouns[..] {
            [subject, agent] if asked.construction == Passive => {
                let auxiliary = if is_plural(subject) { "Were" } else { "Was" };
                format!("{auxiliary} the {subject} {} by the {agent}?", asked.verb)
            }
            _ => format!("Did {}?", Self { verb: infinitive.into(), ..asked }.text()),
        }
    }
}

fn is_plural(noun: &str) -> bool {
    let singular = ["ss", "us", "is", "canvas", "gas", "atlas", "lens", "news"];
    (noun.ends_with('s') && !singular.iter().any(|ending| noun.ends_with(ending)))
        || ["people", "children", "women", "men", "police"].contains(&noun)
}
