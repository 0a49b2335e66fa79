//! What has been corrected in a statement, in the words of its hint.

use super::spelling::is_same;
use crate::{
    sql::tree::Expr,
    text::{NAME_CHARS, clip},
};

/// So that the hint stays short. The corrected statement shows the rest.
const MOST_SENTENCES: usize = 5;
const EXPRESSION_CHARS: usize = 200;

#[derive(Default)]
pub(in crate::advice::errors) struct Changes {
    sentences: Vec<String>,
    /// How many changes were made, with those that repeat a sentence.
    pub(in crate::advice::errors) count: usize,
    /// Whether a name was respelt by more than its case, and whether one was in the first round.
    pub(in crate::advice::errors) has_guess: bool,
    pub(in crate::advice::errors) began_with_guess: bool,
    /// Whether some part could not be put in ClickHouse's terms with its meaning kept.
    pub(in crate::advice::errors) is_open: bool,
    /// The next step for a fault that has no one correction.
    pub(in crate::advice::errors) remark: Option<String>,
}

impl Changes {
    pub(in crate::advice::errors) fn add(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        self.count += 1;
        if self.sentences.len() <= MOST_SENTENCES && !self.sentences.contains(&sentence) {
            self.sentences.push(sentence);
        }
    }

    pub(in crate::advice::errors) fn respell(&mut self, written: &str, meant: &str) {
        let is_case = is_same(written, meant);
        self.has_guess |= !is_case;
        let [written, meant] = [written, meant].map(|name| clip(name, NAME_CHARS));
        self.add(match is_case {
            true => format!("Names are case-sensitive: `{written}` is `{meant}`."),
            false => format!("For `{written}`, write `{meant}`."),
        });
    }

    pub(super) fn replace(&mut self, expr: &mut Expr, with: Expr) {
        let written = match &*expr {
            Expr::Call(call) => format!("{}()", clip(&call.name, NAME_CHARS)),
            other => format!("`{}`", shown(other)),
        };
        self.add(format!("For {written}, write `{}`.", shown(&with)));
        *expr = with;
    }

    pub(in crate::advice::errors) fn len(&self) -> usize {
        self.sentences.len()
    }

    pub(in crate::advice::errors) fn described(&self) -> String {
        let (said, rest) = self.sentences.split_at(self.len().min(MOST_SENTENCES));
        said.join(" ") + if rest.is_empty() { "" } else { " There are more such faults." }
    }
}

pub(super) fn shown(expr: &Expr) -> String {
    clip(&expr.readable(), EXPRESSION_CHARS).into()
}
