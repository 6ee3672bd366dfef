//! `explain`, `crds` and `completions`: what the binary knows by itself.

use runwitness_core::{
    Diagnostic::{self, InvalidOption},
    base::{
        diagnostic::{self, Entry},
        suggest::nearest,
        yaml,
    },
};
use runwitness_crds::{
    Kind, RECEIPT_KIND, RECEIPT_PLURAL, RECEIPT_SHORT_NAME, definition, receipt_definition,
};
use serde_json::{Value, json};

use crate::cli::{Exit, Outcome, Output, command, options};

#[derive(clap::Args)]
pub struct Explain {
    /// A code such as ASDEPLOY177, or a reason such as Drifted. Without one, the whole table is printed
    code: Option<String>,
}

impl Explain {
    pub fn run(&self, out: &Output) -> Outcome {
        let asked = |entry: &Entry| {
            let names = [entry.code, entry.reason, entry.code.trim_start_matches("ASDEPLOY")];
            self.code.as_ref().is_none_or(|code| names.iter().any(|name| name.eq_ignore_ascii_case(code)))
        };
        let entries: Vec<_> =
            Diagnostic::ALL.iter().map(|diagnostic| diagnostic.entry()).filter(asked).collect();
        if entries.is_empty() {
            let reasons = Diagnostic::ALL.iter().map(|diagnostic| diagnostic.reason());
            let meant = nearest(self.code.as_deref().unwrap_or_default(), reasons);
            return Err(InvalidOption.at("CODE: there is no such code").suggesting(meant).into());
        }
        let paragraph = |Entry { code, reason, problem, cause, fix, limit, .. }: &Entry| {
            format!(
                "{code} {reason}\n{problem}.\n  Cause:    {cause}.\n  Fix:      {fix}.\n  Recovery: {limit}.\n"
            )
        };
        let object = |Entry { code, reason, problem, cause, fix, limit, .. }: &Entry| {
            json!({
                "code": code,
                "reason": reason,
                "problem": problem,
                "cause": cause,
                "fix": fix,
                "recovery": limit,
            })
        };
        let text = if self.code.is_some() {
            entries.iter().map(paragraph).collect::<Vec<_>>().join("\n")
        } else {
            diagnostic::manual()
        };
        out.result(text, json!({"diagnostics": entries.iter().map(object).collect::<Value>()}))?;
        Ok(Exit::Yes)
    }
}

#[derive(clap::Args)]
pub struct Crds {
    /// Print only this kind's
    #[arg(value_parser = definition_of)]
    kind: Option<Value>,
}

fn definition_of(name: &str) -> Result<Value, String> {
    let is_receipt =
        [RECEIPT_KIND, RECEIPT_PLURAL, RECEIPT_SHORT_NAME].iter().any(|own| own.eq_ignore_ascii_case(name));
    if is_receipt { Ok(receipt_definition()) } else { options::kind(name).map(definition) }
}

impl Crds {
    pub fn run(&self, out: &Output) -> Outcome {
        let all = || Kind::ALL.into_iter().map(definition).chain([receipt_definition()]).collect();
        let definitions: Vec<_> = self.kind.clone().map_or_else(all, |only| vec![only]);
        let text = definitions.iter().map(yaml::write).collect::<Vec<_>>().join("---\n");
        out.document(&text, json!({"manifests": definitions}))?;
        Ok(Exit::Yes)
    }
}

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(&self, out: &Output) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command(), "runwitness", &mut script);
        let script = String::from_utf8_lossy(&script);
        out.document(&script, json!({"script": script}))?;
        Ok(Exit::Yes)
    }
}
