//! The ranges of days that the Usage screen offers.

use jiff::ToSpan;
use jiff::civil::Date;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Period {
    #[default]
    ThisMonth,
    LastMonth,
    Last30Days,
    AllTime,
    Custom {
        since: Option<Date>,
        until: Option<Date>,
    },
}

impl Period {
    pub const OFFERED: [(Self, &str); 4] = [
        (Self::ThisMonth, "This month"),
        (Self::LastMonth, "Last month"),
        (Self::Last30Days, "30 days"),
        (Self::AllTime, "All time"),
    ];

    /// The first and the last day, where there is a limit.
    pub fn days(self, today: Date) -> (Option<Date>, Option<Date>) {
        let month_of = |day: Date| (Some(day.first_of_month()), Some(day.last_of_month()));
        match self {
            Self::ThisMonth => month_of(today),
            Self::LastMonth => month_of(today.first_of_month().saturating_sub(1.days())),
            Self::Last30Days => (Some(today.saturating_sub(29.days())), Some(today)),
            Self::AllTime => (None, None),
            Self::Custom { since, until } => (since, until),
        }
    }
}
