//! Lists of any length, printed page by page so that memory does not grow with them.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use slotkeeper_console::{Command, commands::DealsCommand, commands::lists::ListArgs};
use slotkeeper_reports::lists::{Deals, Events};

use crate::{commands::following, print, render, stack::Stack};

/// One page of a list.
pub trait Listing: Serialize + DeserializeOwned {
    /// The field that holds its rows.
    const ROWS: &str;

    fn command(args: ListArgs) -> Command;
    fn next(&mut self) -> &mut Option<String>;
    fn is_empty(&self) -> bool;
    /// The page for people. Only the first has what is said once.
    fn text(&self, first: bool) -> String;
}

impl Listing for Deals {
    const ROWS: &str = "deals";

    fn command(args: ListArgs) -> Command {
        Command::Deals(DealsCommand::List(args))
    }

    fn next(&mut self) -> &mut Option<String> {
        &mut self.next
    }

    fn is_empty(&self) -> bool {
        self.deals.is_empty()
    }

    fn text(&self, _: bool) -> String {
        render::deals(self)
    }
}

impl Listing for Events {
    const ROWS: &str = "events";

    fn command(args: ListArgs) -> Command {
        Command::Events(args)
    }

    fn next(&mut self) -> &mut Option<String> {
        &mut self.next
    }

    fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    fn text(&self, first: bool) -> String {
        render::events(self, first)
    }
}

/// Prints one page if `args` has a limit, and otherwise all of them. As JSON they form one object, a row to a line.
pub async fn print_all<L: Listing>(stack: &Stack, args: &ListArgs, as_json: bool) -> Result<()> {
    let (mut wanted, mut first) = (Some(args.page.clone()), true);
    while let Some(paging) = wanted {
        let mut page: L = stack
            .ask(&L::command(ListArgs {
                page: paging,
                ..args.clone()
            }))
            .await?;
        wanted = following(&args.page, page.next());
        page.next().take_if(|_| wanted.is_some());
        if as_json {
            print(&json_part(&page, first, wanted.is_none())?)?;
        } else if first || !page.is_empty() {
            print(&page.text(first))?;
        }
        first = false;
    }
    Ok(())
}

fn json_part<L: Listing>(page: &L, first: bool, last: bool) -> Result<String> {
    let mut fields: Map<String, Value> = serde_json::from_value(json!(page))?;
    let rows: Vec<Value> = serde_json::from_value(fields.remove(L::ROWS).unwrap_or_default())?;
    let lines = Vec::from_iter(rows.iter().map(Value::to_string)).join(",\n");
    let opening = match (first, rows.is_empty()) {
        (true, _) => format!("{{\"{}\":[\n", L::ROWS),
        (false, false) => ",".to_owned(),
        (false, true) => String::new(),
    };
    let rest: String = fields
        .iter()
        .map(|(name, value)| format!(",{}:{value}", json!(name)))
        .collect();
    Ok(if last {
        format!("{opening}{lines}\n]{rest}}}")
    } else {
        opening + &lines
    })
}
