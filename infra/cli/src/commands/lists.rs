//! The commands that list rows. With `--limit` they show one page, and without it every page.
//!
//! Deal rows and events are printed as their pages arrive, so memory does not grow with them.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use slotkeeper_console::{
    Command,
    commands::{
        DealsCommand,
        lists::{ListArgs, PageArgs},
    },
};
use slotkeeper_reports::{
    FromAnswer,
    lists::{Deals, Events, Retired},
    paging::{Paged, Pager},
};

use crate::{
    output::{Format, print},
    render,
    stack::Stack,
};

/// One page of a list that can be too long to hold in memory.
pub trait LongList: Paged<After = String> + FromAnswer + Serialize + DeserializeOwned {
    /// The JSON field that holds its rows.
    const ROWS: &str;

    /// The command that asks for a page.
    fn command(args: ListArgs) -> Command;
    /// Drops its `next`, so that the user is not told to ask for a page that is about to follow.
    fn clear_next(&mut self);
    fn is_empty(&self) -> bool;
    fn render(&self, is_first: bool) -> String;
}

impl LongList for Deals {
    const ROWS: &str = "deals";

    fn command(args: ListArgs) -> Command {
        Command::Deals(DealsCommand::List(args))
    }

    fn clear_next(&mut self) {
        self.next = None;
    }

    fn is_empty(&self) -> bool {
        self.deals.is_empty()
    }

    fn render(&self, _is_first: bool) -> String {
        render::deals(self)
    }
}

impl LongList for Events {
    const ROWS: &str = "events";

    fn command(args: ListArgs) -> Command {
        Command::Events(args)
    }

    fn clear_next(&mut self) {
        self.next = None;
    }

    fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    fn render(&self, is_first: bool) -> String {
        render::events(self, is_first)
    }
}

pub async fn retired(stack: &Stack, args: PageArgs) -> Result<Retired> {
    if args.limit.is_some() {
        return stack.ask(Command::Retired(args)).await;
    }
    let fetch = |after| stack.ask(Command::Retired(PageArgs { limit: None, after }));
    Pager::<Retired, _>::new(args.after, fetch).join().await
}

pub async fn print_pages<L: LongList>(stack: &Stack, args: ListArgs, format: Format) -> Result<()> {
    let limit = args.page.limit;
    let fetch = |after| {
        let page = PageArgs { limit, after };
        stack.ask::<L>(L::command(ListArgs { page, ..args }))
    };
    let mut pager = Pager::new(args.page.after.clone(), fetch);
    let mut is_first = true;
    while let Some(mut page) = pager.next_page().await? {
        let is_last = limit.is_some() || page.next().is_none();
        if !is_last {
            page.clear_next();
        }
        if format == Format::Json {
            print(&json_part(&page, is_first, is_last)?)?;
        } else if is_first || !page.is_empty() {
            print(&page.render(is_first))?;
        }
        if is_last {
            break;
        }
        is_first = false;
    }
    Ok(())
}

/// One page's part of a JSON object that has the rows of all pages, a row to a line.
///
/// The first part opens the object, and the last closes it with that page's other fields.
fn json_part<L: LongList>(page: &L, is_first: bool, is_last: bool) -> Result<String> {
    let mut fields: Map<String, Value> = serde_json::from_value(json!(page))?;
    let rows: Vec<Value> = serde_json::from_value(fields.remove(L::ROWS).unwrap_or_default())?;
    let lines: Vec<_> = rows.iter().map(Value::to_string).collect();

    let mut part = String::new();
    if is_first {
        part += &format!("{{\"{}\":[\n", L::ROWS);
    } else if !rows.is_empty() {
        part += ",";
    }
    part += &lines.join(",\n");
    if is_last {
        part += "\n]";
        for (name, value) in &fields {
            part += &format!(",{}:{value}", json!(name));
        }
        part += "}";
    }
    Ok(part)
}
