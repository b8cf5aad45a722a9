//! One type for the answer to any command.

use serde::Serialize;
use slotkeeper_domain::{checks::import::Imported, index::Indexed};

use crate::{
    doctor::Diagnosis,
    holds::Holds,
    lists::{Deals, Events, History, Retired},
    plan::Forecast,
    runs::{Queued, Retiring},
    status::Status,
};

/// A type that one variant of [`Answer`] holds.
pub trait FromAnswer: Sized {
    /// What `answer` holds, unless it is another variant.
    fn from_answer(answer: Answer) -> Option<Self>;
}

/// Defines [`Answer`], with the conversions to and from the type that each variant holds.
macro_rules! answers {
    ($($(#[$doc:meta])* $variant:ident($content:ty),)*) => {
        /// The answer to a command. As JSON it is the variant's content alone, with no tag.
        #[derive(Debug, Serialize)]
        #[serde(untagged)]
        pub enum Answer {
            $($(#[$doc])* $variant(Box<$content>),)*
        }

        $(
            impl From<$content> for Answer {
                fn from(content: $content) -> Self {
                    Self::$variant(Box::new(content))
                }
            }

            impl FromAnswer for $content {
                fn from_answer(answer: Answer) -> Option<Self> {
                    match answer {
                        Answer::$variant(content) => Some(*content),
                        _ => None,
                    }
                }
            }
        )*
    };
}

answers! {
    /// From `doctor`.
    Diagnosis(Diagnosis),
    /// From `plan`.
    Forecast(Forecast),
    /// From `run`.
    Queued(Queued),
    /// From `status`.
    Status(Status),
    /// From `status`, when it is asked for a page or a widget.
    Html(String),
    /// From `history`.
    History(History),
    /// From `events`.
    Events(Events),
    /// From `index`.
    Indexed(Indexed),
    /// From `pause`, `resume`, `block` and `unblock`.
    Holds(Holds),
    /// From `retire`.
    Retiring(Retiring),
    /// From `retired`.
    Retired(Retired),
    /// From `deals list`.
    Deals(Deals),
    /// From `deals import`.
    Imported(Imported),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_gives_back_only_the_type_that_it_holds() {
        let answer = || Answer::from(Queued { queued: Vec::new() });
        assert!(Queued::from_answer(answer()).is_some());
        assert!(Status::from_answer(answer()).is_none());
    }
}
