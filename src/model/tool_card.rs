//! Tool calls that are really part of the conversation: todo lists, plans, questions and tasks for subagents.

/// What such a call says, in terms that hold for every client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ToolCard {
    /// The whole todo list.
    Todo(Vec<TodoItem>),
    Plan {
        /// In Markdown.
        text: String,
        /// What the user said to the plan.
        user_words: Option<String>,
    },
    Questions(Vec<Question>),
    /// The subagent's report is the call's result.
    Subagent {
        /// What the subagent was asked to do.
        task: String,
    },
}

/// One entry of a todo list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TodoItem {
    pub text: String,
    pub state: TodoState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TodoState {
    Open,
    Active,
    Done,
}

/// A question that the model put to the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Question {
    pub text: String,
    /// The answers that were offered.
    pub options: Vec<String>,
    pub answer: Option<String>,
}

/// The message by which a client tells the model that work in the background has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct BackgroundNotice {
    /// One line on what ended.
    pub summary: Option<String>,
    /// A subagent's report, in Markdown.
    pub report: Option<String>,
}
