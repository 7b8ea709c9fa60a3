//! Where the tokens and the money went: the usage that the logs record, with each request counted once.

mod dedup;
mod history;
mod items;
mod prices;
mod session;
mod table;
mod totals;

pub use history::{History, UsageSession};
pub use items::{ItemCost, item_costs};
pub use prices::Prices;
pub use session::SessionUsage;
pub use table::{Filter, Grouping, UsageRow, UsageTable, parse_day};
pub use totals::{Totals, dollars};
